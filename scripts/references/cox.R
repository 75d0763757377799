# Cox models. The pbc and veteran data belong to the package survival, so they are not copied.
library(survival)
set.seed(16)
lives <- data.frame(a = rnorm(150), b = rnorm(150), c = rnorm(150), site = sample(c("p", "q", "r"), 150, TRUE))
lives <- transform(lives,
  time = ceiling(6 * rexp(150, exp(0.7 * a - 0.4 * b))), status = 1 + rbinom(150, 1, 0.7),
  w = runif(150, 0.5, 2), dose = runif(150, 1, 3)
)
lives[] <- lapply(lives, function(column) if (is.numeric(column)) round(column, 3) else column)
write.csv(lives, path("lives", "csv"), row.names = FALSE, quote = FALSE)

cox_case <- function(table, response, terms, fixed = NULL, weighted = FALSE, times) {
  written <- function(terms) paste(response, "~", paste(c(terms, fixed), collapse = " + "))
  rows <- if (table == "lives") lives else getExportedValue("survival", table)
  rows <- rows[complete.cases(rows[all.vars(as.formula(written(terms)))]), ]
  rows$w <- if (weighted) rows$w else 1
  fit <- function(terms, ...) {
    control <- coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 100)
    coxph(as.formula(written(c(1, terms))), rows, weights = w, control = control, model = TRUE, ...)
  }
  sets <- lapply(seq_len(2^length(terms)) - 1, function(mask) terms[bitwAnd(mask, 2^(seq_along(terms) - 1)) > 0])
  sets <- Filter(function(held) all(unlist(strsplit(held, ":")) %in% held), sets)
  models <- do.call(rbind, lapply(sets, function(held) {
    model <- fit(held, robust = length(held) > 0)
    k <- length(coef(model))
    loss <- -2 * tail(model$loglik, 1)
    trace <- if (k) sum(diag(solve(model$naive.var, model$var))) else 0
    data.frame(terms = spaced(held), aic = loss + 2 * k, bic = loss + log(sum(model$y[, 2])) * k, tic = loss + 2 * trace)
  }))
  best <- fit(sets[[which.min(models$aic)]], robust = FALSE)
  stopifnot(all.equal(BIC(best), models$bic[which.min(models$aic)]))
  curve <- function(row) summary(survfit(best, rows[row, ], se.fit = FALSE), times, extend = TRUE)$surv
  risks <- exp(best$linear.predictors[1:5])
  list(
    table = table, formula = written(terms), weighted = weighted, models = models,
    coef = as.list(coef(best)), se = as.list(sqrt(diag(vcov(best)))), loglik = best$loglik[2],
    risks = unname(risks / risks[1]), times = times, survival = lapply(1:3, curve)
  )
}

liver <- c("age", "edema", "log(bili)", "albumin", "copper", "sex", "protime")
lung <- c("trt", "karno", "diagtime", "age", "prior")
write_cases("cox", list(
  weighted = cox_case("lives", "Surv(time, status)", c("a", "b", "c", "a:b"), "strata(site)", TRUE, c(0, 1, 4.5, 12)),
  offset = cox_case("lives", "Surv(time, status)", c("a", "b", "c", "site"), "offset(log(dose))", FALSE, c(1, 4, 999)),
  pbc = cox_case("pbc", "Surv(time, status == 2)", liver, times = c(400, 1500, 3000)),
  veteran = cox_case("veteran", "Surv(time, status)", c(lung, "celltype"), times = c(8, 100, 300)),
  stratified = cox_case("veteran", "Surv(time, status)", lung, "strata(celltype)", times = c(8, 100, 300))
))
