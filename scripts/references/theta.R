# The negative binomial with theta fitted. It reads the table that families.R writes, and MASS's quine, which is under
# the GPL and so is not copied.
theta_case <- function(table, response, terms, offset = NULL, weighted = FALSE) {
  rows <- if (table == "quine") MASS::quine else read.csv(path(table, "csv"))
  rows$w <- if (weighted) rows$w else 1
  written <- function(terms) paste(response, "~", paste(c(terms, offset), collapse = " + "))
  fit <- function(terms) {
    MASS::glm.nb(as.formula(written(c(1, terms))), rows, weights = w, control = glm.control(1e-12, 200))
  }
  sets <- lapply(seq_len(2^length(terms)) - 1, function(mask) terms[bitwAnd(mask, 2^(seq_along(terms) - 1)) > 0])
  sets <- Filter(function(held) all(unlist(strsplit(held, ":")) %in% held), sets)
  models <- do.call(rbind, lapply(sets, function(held) {
    model <- fit(held)
    data.frame(terms = spaced(held), theta = model$theta, aic = AIC(model), bic = BIC(model))
  }))
  best <- fit(sets[[which.min(models$aic)]])
  list(
    table = table, formula = written(terms), weighted = weighted, models = models,
    coef = as.list(na.omit(coef(best))),
    se = as.list(coef(summary(best))[, 2]),
    loglik = best$twologlik / 2, predictions = unname(head(fitted(best), 5))
  )
}

write_cases("theta", list(
  exposed = theta_case("outcomes", "count", c("a", "b", "c", "site"), offset = "offset(log(exposure))"),
  weighted = theta_case("outcomes", "count", c("a", "b", "c", "site"), weighted = TRUE),
  quine = theta_case("quine", "Days", attr(terms(~ (Eth + Sex + Age + Lrn)^2), "term.labels"))
))
