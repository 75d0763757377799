# Model weights and averages: MuMIn, BMA and BMS.
mumin_case <- function(criterion, within = Inf) {
  every <- suppressMessages(MuMIn::dredge(lm(lcavol ~ ., prostate_factors), rank = criterion))
  kept <- every[every$delta <= within, ]
  averaged <- MuMIn::model.avg(kept)
  moments <- function(full) lapply(c(coef = 1, se = 2), function(j) as.list(MuMIn::coefTable(averaged, full = full, adjust.se = FALSE)[, j]))
  list(
    criterion = tolower(criterion), within = if (is.finite(within)) within else NA, count = nrow(kept),
    weights = head(c(MuMIn::Weights(kept)), 20), inclusion = as.list(c(MuMIn::sw(kept))),
    full = moments(TRUE), conditional = moments(FALSE)
  )
}
write_cases("mumin", list(
  aic = mumin_case("AIC"), aicc = mumin_case("AICc"), bic = mumin_case("BIC"),
  aic_within_2 = mumin_case("AIC", 2), bic_within_6 = mumin_case("BIC", 6)
))

bicreg_case <- function(data, strict) {
  table <- get(data)
  found <- BMA::bicreg(table[-1], table[[1]], strict = strict, nbest = 1000)
  colnames(found$which) <- found$namesx
  list(
    data = data, within = if (strict) "strict" else "occam",
    models = data.frame(terms = name_rows(found$which), weight = found$postprob),
    inclusion = found$probne0 / 100, coef = found$postmean, se = found$postsd, conditional_se = found$condpostsd
  )
}
write_cases("bicreg", list(
  prostate = bicreg_case("prostate", FALSE), prostate_strict = bicreg_case("prostate", TRUE),
  correlated = bicreg_case("correlated", FALSE), correlated_strict = bicreg_case("correlated", TRUE)
))

# `expected` is the prior mean of the number of free terms. BMS wants the fixed ones counted too.
bms_case <- function(g, prior, expected = NULL, include = character()) {
  free <- ncol(correlated) - 1 - length(include)
  if (is.null(expected)) expected <- free / 2
  capture.output(found <- BMS::bms(
    correlated, mcmc = "enumerate", g = g, mprior = prior, mprior.size = expected + length(include),
    fixed.reg = include, nmodel = 10, user.int = FALSE
  ))
  held <- t(found$topmod$bool_binary() == 1)
  colnames(held) <- found$reg.names
  estimates <- coef(found, order.by.pip = FALSE)
  list(
    g = found$gprior.info$g, prior = prior, share = expected / free, include = as.list(include),
    models = data.frame(terms = name_rows(held), log_posterior = found$topmod$lik()),
    inclusion = estimates[, "PIP"], coef = estimates[, "Post Mean"], se = estimates[, "Post SD"]
  )
}
write_cases("bms", list(
  uniform = bms_case("UIP", "uniform"),
  uniform_bric = bms_case("BRIC", "uniform"),
  binomial = bms_case("UIP", "fixed", 3),
  beta_binomial = bms_case("BRIC", "random"),
  beta_binomial_sparse = bms_case(20, "random", 3),
  include_uniform = bms_case("UIP", "uniform", include = c("c", "m")),
  include_binomial = bms_case("UIP", "fixed", 3, c("c", "m")),
  include_beta_binomial = bms_case("UIP", "random", include = c("c", "m")),
  include_beta_binomial_sparse = bms_case("BRIC", "random", 2, c("a", "c", "m"))
))
