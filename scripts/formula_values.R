# Writes tests/fixtures/formulas.json: what R's lm makes of some hundreds of formulas, on data that are drawn here.
# Run from the repository's root: Rscript scripts/formula_values.R
library(splines)
set.seed(1)

draw <- function(n, low, high) {
  numbers <- replicate(5, round(runif(n, low, high), 3), simplify = FALSE)
  names(numbers) <- c("y", "a", "b", "c", "x")
  pick <- function(values) sample(rep_len(values, n))
  data.frame(numbers, g = pick(c("u", "v", "w")), h = pick(c("p", "q")), k = pick(c(2, 4, 6, 10)))
}
rows <- draw(90, 1, 9)
new <- draw(4, 2, 8)
new$x[1] <- 9.5 # beyond the boundary of a spline

calls <- c(
  "log(x)", "log(x, 10)", "log(x, base = 2)", "sqrt(x)", "exp(-x)", "I(x^2)", "I(-x^2 + 1)", "I(x^-1)", "I(1/x)",
  "sin(2 * pi * x)", "abs(x - 5)", "round(x)", "floor(x)", "ceiling(x)", "sign(x - 5)", "atan(x)", "tanh(x / 5)",
  "pmin(x, 5)", "pmax(x, a, 3)", "I(x %% 2)", "I(x %/% 2)", "I(a * x %% 2)", "I((a * x) %% 2)", "I(x^2 %% 3)",
  "scale(x)", "scale(x, center = TRUE, scale = FALSE)", "scale(x, F, T)", "poly(x, 2)", "poly(x, 3, raw = TRUE)",
  "poly(x, degree = 2L)", "poly(a, x, degree = 2)", "poly(a, x, degree = 2, raw = TRUE)", "cbind(x, x^2)",
  "ns(x, df = 4)", "ns(x, 1)", "splines::ns(x, 2)", "ns(x, knots = c(6, 3))", "ns(x, df = 3, intercept = TRUE)",
  "ns(x, df = 3, Boundary.knots = c(2, 8))", "bs(x)", "bs(x, df = 5)", "bs(x, 4, degree = 2)",
  "bs(x, knots = c(6, 3), degree = 1)", "bs(x, df = 5, intercept = TRUE)", "bs(x, df = 5, Boundary.knots = c(2, 8))",
  "factor(k)", "as.factor(k)", "ordered(k)", "factor(k, levels = c(10, 6, 4, 2))", "factor(k, levels = c(2, 4, 6))",
  "factor(k, levels = c('2', '4', '6', '10'))", "factor(k, labels = c('A', 'B', 'C', 'D'))", "factor(k / 2, levels = 1:5)",
  "factor(k, levels = c(2, 4, 6, 10), labels = c('lo', 'lo', 'mid', 'hi'))", "relevel(factor(g), ref = 'v')",
  "relevel(factor(k), '6')", "relevel(as.factor(k), ref = 2)", "C(factor(g), contr.sum)", "interaction(g, h)",
  "as.numeric(factor(k))", "as.numeric(x > 5)", "as.integer(x)", "as.numeric(g %in% c('u', 'w'))", "cut(b, 3)",
  "cut(x, c(0, 3, 6, 10))", "cut(x, breaks = c(2, 5, 8))", "cut(k, c(2, 4, 10), include.lowest = TRUE)",
  "cut(k, c(2, 6, 10), right = FALSE, include.lowest = TRUE)", "cut(x, c(-Inf, 4, Inf), labels = c('lo', 'hi'))",
  "cut(x, seq(0, 10, by = 2.5), labels = FALSE)", "cut(b, quantile(b), include.lowest = TRUE)",
  "ifelse(x > 5, 1, 0)", "ifelse(x > 5, 'hi', 'lo')", "ifelse(g == 'u', x, -x)", "ifelse(x > 3 & a < 7, x, 0)",
  "ifelse(x < 3 | !a < 7, 1, 0)", "ifelse(x < 3, 'lo', ifelse(x < 6, 'mid', 'hi'))", "ifelse(x > 2, x, NA)",
  "ifelse(!is.na(x), x, 0)", "I((x > 5) + (a > 5))", "I((x > 5) - (a > 5))", "I(x * (h != 'p'))", "I(x - mean(x))",
  "I(x / sd(x))", "I((x - median(x))^2)", "I((x - min(x)) / (max(x) - min(x)))", "I(x * !(k %in% 2:4))"
)
typed <- c(
  "(a + b - 1)^2", "(a + 0) + b", "b + (a - 1)", ". + offset(c)", ". - c + offset(c)", "a %in% h", "h + a %in% h",
  "(a + b) %in% (g + h)", "a * b %in% h", "g / h / a", "(g + h) / a", "a - 0", "0 + a + 1", "a - (b - 1)", "a - (0 + b)",
  "-1 + g", "a + b + -b", "(1 + a):b", "(0 + a) * g", "a * 1", "a + a^2", "a:b^2", "(a + g + h)^2 - a:g", "1", "a:g - 1",
  "a + offset(c) + offset(c)", "a + offset(log(c)) + offset(2 * b)", "log (x) + a", "I(x > 5)", "I(x > 3 & a < 7)",
  "(. - g - h)^2", "h * (. - g - h - k)"
)

side <- function(depth) {
  if (depth == 0) {
    return(if (runif(1) < 0.2) sample(calls, 1) else sample(c("a", "b", "c", "g", "h"), 1))
  }
  part <- function() { # never one whose terms cancel, which we refuse to multiply
    text <- side(sample(depth, 1) - 1)
    if (length(labels(terms(as.formula(paste("y ~", text)))))) sprintf(sample(c("%s", "(%s)"), 1), text) else part()
  }
  switch(sample(4, 1, prob = c(12, 1, 1, 1)),
    paste(part(), sample(c("+", "+", "+", "*", "*", ":", "/", "%in%", "-"), 1), part()),
    sprintf("(%s)^%d", part(), sample(2:3, 1)),
    sprintf("(%s %s)", part(), sample(c("- 1", "+ 0", "+ 1", "- 0"), 1)),
    sprintf("(%s + %s)", sample(c("0", "1", "-1"), 1), part())
  )
}

# R guesses which factors need all their indicators, and can lose a direction. `span` is from a matrix that has them all.
describe <- function(right) {
  formula <- as.formula(paste("y ~", right))
  fit <- lm(formula, rows)
  frame <- model.frame(fit)
  factors <- lapply(Filter(function(column) !is.numeric(column), frame), factor)
  full <- model.matrix(terms(fit), frame, contrasts.arg = if (length(factors)) lapply(factors, contrasts, FALSE))
  span <- lm.fit(full, frame$y, offset = model.offset(frame))
  # R also drops the rows that lack a variable whose terms were all removed.
  removed <- nrow(frame) < nrow(rows) && any(rowSums(as.matrix(attr(terms(fit), "factors")))[-1] == 0)
  if (removed || fit$rank > nrow(frame) / 2) {
    return(NULL)
  }
  # R computes a mean or a quantile in a formula from the new rows, where we keep the fit's.
  repeats <- !grepl("mean|sd|median|min\\(x\\)|quantile|cut\\(b|labels = c\\('A|scale\\(x, F", right)
  known <- repeats && fit$rank == length(coef(fit)) && fit$rank == span$rank
  list(
    formula = paste("y ~", right), n = nrow(frame), terms = length(labels(terms(fit))), rank = span$rank,
    rss = sum(span$residuals^2), lm_rank = fit$rank, predictions = if (known) unname(predict(fit, new))
  )
}

drawn <- replicate(330, side(sample(2:4, 1)))
cases <- suppressWarnings(Filter(Negate(is.null), lapply(unique(c(typed, calls, drawn)), describe)))
json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = I(11), dataframe = "columns", null = "null", na = "null")
writeLines(
  c(sprintf('{"rows": %s,\n"new": %s,\n"cases": [', json(rows), json(new)), paste(sapply(cases, json), collapse = ",\n"), "]}"),
  "tests/fixtures/formulas.json"
)
