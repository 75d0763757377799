# Least squares: leaps, lm, dredge and stepAIC. A table's first column is its response.
best_subsets <- function(data, method = "exhaustive", top = 1, include = NULL, exclude = NULL, weights = NULL, intercept = TRUE) {
  table <- get(data)
  X <- as.matrix(table[-1])
  found <- summary(leaps::regsubsets(
    X, table[[1]], weights = if (is.null(weights)) rep(1, nrow(X)) else weights, nbest = top, nvmax = ncol(X),
    force.in = match(include, colnames(X)), force.out = match(exclude, colnames(X)), intercept = intercept, method = method
  ))
  held <- found$which[, intersect(colnames(X), colnames(found$which))]
  options <- list(method = method, top = top, include = as.list(include), exclude = as.list(exclude), intercept = intercept)
  options$weights <- weights
  models <- with(found, data.frame(terms = name_rows(held), rss, r2 = rsq, adjr2, cp, bic))
  if (!intercept && !is.null(weights)) { # there, leaps leaves the weights out of the total sum of squares, unlike lm
    fits <- apply(held, 1, function(row) summary(lm(table[[1]] ~ 0 + X[, row], weights = weights)))
    models[c("r2", "adjr2")] <- list(sapply(fits, `[[`, "r.squared"), sapply(fits, `[[`, "adj.r.squared"))
  }
  list(data = data, options = options, models = models)
}

cases <- list()
for (data in c("prostate", "correlated", "trends")) {
  cases[[paste0(data, "_exhaustive")]] <- best_subsets(data, top = 3)
  for (method in c("forward", "backward", "seqrep")) cases[[paste0(data, "_", method)]] <- best_subsets(data, method)
}
weights <- rep_len(c(0.5, 1, 4, 2.5), nrow(correlated))
write_cases("leaps", c(cases, list(
  include = best_subsets("prostate", top = 2, include = c("age", "pgg45")),
  exclude = best_subsets("prostate", top = 2, exclude = "lpsa"),
  include_exclude = best_subsets("correlated", include = c("c", "m"), exclude = c("a", "i")),
  weights = best_subsets("correlated", weights = weights),
  no_intercept = best_subsets("prostate", top = 2, intercept = FALSE),
  weights_include = best_subsets("correlated", include = "f", weights = weights),
  weights_no_intercept = best_subsets("correlated", weights = weights, intercept = FALSE)
)))

scores <- function(model) {
  list(rss = deviance(model), aic = AIC(model), aicc = MuMIn::AICc(model), bic = BIC(model), adjr2 = summary(model)$adj.r.squared)
}
submodels <- function(formula, data, weights = NULL) {
  call <- bquote(lm(.(as.formula(formula)), .(as.name(data))))
  if (!is.null(weights)) call$weights <- as.name(weights)
  c(list(formula = formula, data = data, models = every_model(eval(call), scores)), weights = weights)
}
write_cases("submodels", list(
  factors = submodels("lcavol ~ age + lbph + svi + lcp + gleason + lpsa", "prostate_factors"),
  two_way = submodels("y ~ (a + b + g + h)^2", "mixed"),
  three_way = submodels("y ~ a * g * h", "mixed"),
  weighted = submodels("y ~ a * h + b + g", "mixed", "exposure")
))

full <- lm(lcavol ~ ., prostate_factors)
empty <- lm(lcavol ~ 1, prostate_factors)
walk <- function(start, direction, penalty) {
  found <- MASS::stepAIC(start, list(lower = ~1, upper = formula(full)), direction = direction, k = penalty, trace = 0)
  list(penalty = penalty, steps = found$anova$Step, values = found$anova$AIC, coef = as.list(coef(found)))
}
cases <- list()
for (criterion in c("aic", "bic")) {
  penalty <- c(aic = 2, bic = log(nrow(prostate)))[[criterion]]
  cases[[paste0("forward_", criterion)]] <- walk(empty, "forward", penalty)
  cases[[paste0("stepwise_", criterion)]] <- walk(empty, "both", penalty)
  cases[[paste0("backward_", criterion)]] <- walk(full, "backward", penalty)
}
write_cases("steps", cases)

write_cases("fit", local({
  R <- cor(model.matrix(full)[, -1])
  inflation <- function(own) det(R[own, own, drop = FALSE]) * det(R[!own, !own]) / det(R) # Fox and Monette's GVIF
  list(
    coefficients = setNames(data.frame(unname(cbind(coef(summary(full)), confint(full)))), c("coef", "se", "t", "p", "low", "high")),
    summary = with(summary(full), list(sigma = sigma, df_residual = df[2], r2 = r.squared, adjr2 = adj.r.squared)),
    vif = diag(solve(R)),
    gvif = sapply(seq_along(labels(terms(full))), function(term) inflation(full$assign[-1] == term)),
    rows = data.frame(residual = resid(full), studentised = rstudent(full), row.names = NULL)
  )
}))
