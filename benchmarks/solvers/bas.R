# Time BAS's enumeration of logistic models: Rscript bas.R FILE, for a CSV without a header whose first column is the
# response. It prints BAS's version, the seconds, and each column's inclusion under BIC and a uniform model prior.

if (!requireNamespace("BAS", quietly = TRUE)) quit(status = 3)
table <- read.csv(commandArgs(trailingOnly = TRUE)[1], header = FALSE)
enumerate <- function(table) {
  BAS::bas.glm(
    V1 ~ ., data = table, family = binomial(), betaprior = BAS::bic.prior(nrow(table)), modelprior = BAS::uniform(),
    method = "deterministic", n.models = 2^(ncol(table) - 1)
  )
}

invisible(enumerate(table[, 1:8])) # first-call costs
seconds <- system.time(fit <- enumerate(table))[["elapsed"]]
writeLines(c(as.character(packageVersion("BAS")), format(c(seconds, fit$probne0[-1]), digits = 17)))
