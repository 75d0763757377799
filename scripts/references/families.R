# Other links, gamma, the negative binomial and the quasi families, on a table of their own.
set.seed(16)
outcomes <- local({
  n <- 120
  a <- rnorm(n)
  rows <- data.frame(a = a, b = 0.6 * a + rnorm(n), c = rnorm(n), w = runif(n, 0.5, 3), exposure = runif(n, 1, 4))
  rows <- round(rows, 3)
  rows$site <- sample(c("east", "north", "west"), n, TRUE)
  eta <- 0.6 * rows$a - 0.4 * rows$c + 0.5 * (rows$site == "west")
  rows$event <- rbinom(n, 1, pnorm(eta))
  rows$hits <- rbinom(n, 9, pnorm(eta + rnorm(n, sd = 0.5)))
  rows$misses <- 9 - rows$hits
  rows$count <- rnbinom(n, mu = rows$exposure * exp(eta), size = 1.5)
  rows$cost <- signif(rgamma(n, 2 * rows$w, 2 * rows$w / exp(3 + eta)), 5)
  rows
})
write.csv(outcomes, path("outcomes", "csv"), row.names = FALSE)

family_case <- function(response, family, options, weighted = FALSE, offset = NULL, quasi = FALSE) {
  fit <- function(terms) {
    rows <- transform(outcomes, w = if (weighted) w else 1)
    formula <- as.formula(paste(response, "~", paste(c(1, terms, offset), collapse = " + ")))
    glm(formula, family, rows, weights = w, control = list(epsilon = 1e-15, maxit = 200))
  }
  shape <- function(model) MASS::gamma.shape(model, it.lim = 100, eps.max = 1e-10)$alpha
  is_gamma <- family$family == "Gamma"
  loglik <- function(model) {
    if (!is_gamma) return(as.numeric(logLik(model)))
    shapes <- shape(model) * model$prior.weights
    sum(dgamma(model$y, shapes, shapes / fitted(model), log = TRUE))
  }
  terms <- c("a", "b", "c", "site")
  full <- fit(terms)
  pearson <- sum(residuals(full, "pearson")^2) / df.residual(full)
  dispersion <- if (is_gamma) 1 / shape(full) else if (quasi) pearson else 1
  models <- do.call(rbind, lapply(0:15, function(mask) {
    model <- fit(terms[bitwAnd(mask, 2^(0:3)) > 0])
    value <- -2 * loglik(model) / (if (quasi) pearson else 1) + 2 * (model$rank + (is_gamma || quasi))
    data.frame(terms = spaced(labels(terms(model))), deviance = deviance(model), value = value)
  }))
  list(
    formula = paste(response, "~", paste(c(terms, offset), collapse = " + ")), options = options,
    criterion = if (quasi) "qaic" else "aic", models = models, coef = as.list(coef(full)),
    se = as.list(coef(summary(full, dispersion = dispersion))[, 2]), dispersion = dispersion,
    loglik = if (quasi) NA else loglik(full), predictions = unname(head(fitted(full), 5))
  )
}

grouped <- "cbind(hits, misses)"
exposed <- "offset(log(exposure))"
write_cases("families", list(
  probit = family_case("event", binomial("probit"), list(family = "binomial", link = "probit")),
  cloglog = family_case("event", binomial("cloglog"), list(family = "binomial", link = "cloglog"), offset = exposed),
  grouped_probit = family_case(grouped, binomial("probit"), list(family = "binomial", link = "probit")),
  grouped_cloglog = family_case(grouped, binomial("cloglog"), list(family = "binomial", link = "cloglog")),
  gamma = family_case("cost", Gamma("log"), list(family = "gamma"), offset = exposed),
  weighted_gamma = family_case("cost", Gamma("log"), list(family = "gamma", weights = "w"), weighted = TRUE),
  negative_binomial = family_case("count", MASS::negative.binomial(1.5), list(theta = 1.5), offset = exposed),
  quasipoisson = family_case("count", poisson(), list(family = "quasipoisson"), offset = exposed, quasi = TRUE),
  quasibinomial = family_case(grouped, binomial(), list(family = "quasibinomial"), quasi = TRUE)
))
