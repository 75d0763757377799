# The criteria that look at the columns, and fitted distributions.

# tr(J^-1 I) over the coefficients. For lm, sandwich leaves the variance out of both matrices.
sandwich_trace <- function(model) sum(diag(sandwich::bread(model) %*% sandwich::meat(model)))

column_scores <- function(model) {
  e <- resid(model)
  h <- hatvalues(model)
  trace <- sandwich_trace(model) / mean(e^2) + (mean(e^4) / mean(e^2)^2 - 1) / 2
  press <- if (max(h) < 1 - 1e-9) sum(rstandard(model, type = "predictive")^2) else NA
  list(rss = deviance(model), tic = 2 * (trace - c(logLik(model))), press = press, icomp = MuMIn::ICOMP(model))
}

# Claeskens and Hjort's FIC for the mean at the last row, by partitioning the wide model's information.
focused_scores <- function(wide) {
  X <- model.matrix(wide)
  n <- nrow(X)
  omega <- colMeans(X)[-1] - X[n, -1]
  delta <- sqrt(n) * coef(wide)[-1]
  function(model) {
    held <- colnames(X)[-1] %in% names(coef(model))
    lapply(c(fic_unit = 1, fic = sigma(wide)^2), function(variance) {
      precision <- solve(variance * solve(crossprod(X) / n)[-1, -1])
      Q <- 0 * precision
      if (any(held)) Q[held, held] <- solve(precision[held, held])
      c(omega %*% (delta - Q %*% precision %*% delta))^2 + 2 * c(omega %*% Q %*% omega)
    })
  }
}

# The mean and the spread of each size's optimism, when the search is repeated on every resample.
bootstrap_optimism <- function(table, resamples) {
  X <- cbind(1, as.matrix(table[-1]))
  y <- table[[1]]
  search <- function(rows) rbind(seq_len(ncol(X)) == 1, summary(leaps::regsubsets(X[rows, -1], y[rows]))$which)
  optimism <- replicate(resamples, {
    rows <- sample(length(y), replace = TRUE)
    apply(search(rows), 1, function(held) {
      e <- y - X[, held, drop = FALSE] %*% lm.fit(X[rows, held, drop = FALSE], y[rows])$coefficients
      length(y) * (sum(e^2) / sum(e[rows]^2) - 1)
    })
  })
  misfit <- apply(search(seq_along(y)), 1, function(held) -2 * logLik(lm(y ~ 0 + X[, held])))
  list(resamples = resamples, eic = misfit + rowMeans(optimism), sd = apply(optimism, 1, sd))
}

set.seed(2)
formula <- "lcavol ~ age + lbph + svi + lcp + gleason + lpsa"
wide <- lm(as.formula(formula), prostate_factors)
write_cases("criteria", list(
  columns = list(formula = formula, models = every_model(wide, function(m) c(column_scores(m), focused_scores(wide)(m)))),
  eic = bootstrap_optimism(prostate, 4000)
))

names <- c(exponential = "exponential", weibull = "weibull", gamma = "gamma", lognormal = "lognormal")
write_cases("distributions", lapply(names, function(name) {
  fit <- suppressWarnings(MASS::fitdistr(lifetimes$hours, name))
  if (name %in% c("weibull", "gamma")) { # by default, the optimiser stops a few digits short
    control <- list(reltol = 1e-15, parscale = coef(fit), ndeps = c(1e-6, 1e-6))
    fit <- MASS::fitdistr(lifetimes$hours, name, as.list(coef(fit)), control = control)
  }
  list(loglik = fit$loglik, aic = AIC(fit), bic = BIC(fit), estimate = as.list(coef(fit)))
}))
