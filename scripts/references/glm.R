# Binomial and Poisson models of the mixed table: glm, MuMIn and sandwich.
glm_case <- function(formula, family) {
  wide <- eval(bquote(glm(.(as.formula(formula)), .(family), mixed, control = list(epsilon = 1e-14, maxit = 100))))
  dispersion <- max(1, sum(resid(wide, "pearson")^2) / df.residual(wide))
  models <- every_model(wide, function(model) {
    list(
      deviance = deviance(model), aic = AIC(model), aicc = MuMIn::AICc(model), bic = BIC(model),
      qaic = MuMIn::QAIC(model, chat = dispersion), qaicc = MuMIn::QAICc(model, chat = dispersion),
      tic = 2 * (sandwich_trace(model) - c(logLik(model)))
    )
  })
  largest <- list(coef = as.list(coef(wide)), se = as.list(sqrt(diag(vcov(wide)))), predictions = head(fitted(wide), 5))
  list(formula = formula, family = family, models = models, largest = largest)
}

separated <- suppressWarnings(glm(event ~ a + b + g + rare, "binomial", mixed, control = list(epsilon = 1e-14, maxit = 100)))
write_cases("glm", list(
  binary = glm_case("event ~ a + b + c + g + h", "binomial"),
  hierarchy = glm_case("event ~ (a + g + h)^2", "binomial"),
  trials = glm_case("cbind(successes, trials - successes) ~ a + b + g + h", "binomial"),
  counts = glm_case("count ~ a + b + c + g + h", "poisson"),
  offset = glm_case("count ~ a * h + b + g + offset(log(exposure))", "poisson"),
  separated = list(
    formula = deparse(formula(separated)),
    models = suppressWarnings(every_model(separated, function(model) list(deviance = deviance(model))))
  )
))
