# The R solvers, and the process that times one: Rscript solve.R NAME FOLDER.
# It follows the exchange that benchmarks/timing.py describes. A solver runs with its default settings,
# and returns a logical matrix of models by columns.

solvers <- list(
  leaps = function(x, y, smallest, largest, criterion) {
    fit <- leaps::regsubsets(x, y, nvmax = largest, method = "exhaustive", really.big = TRUE)
    summary(fit)$which[, colnames(x), drop = FALSE]
  },
  lmSubsets = function(x, y, smallest, largest, criterion) {
    # The intercept is a column that is always included, and its sizes count it.
    design <- cbind(intercept = 1, x)
    fit <- if (criterion == "none") {
      lmSubsets::lmSubsets_fit(design, y, include = 1, nmin = smallest + 1, nmax = largest + 1)
    } else {
      lmSubsets::lmSelect_fit(design, y, include = 1, penalty = toupper(criterion))
    }
    na.omit(as.matrix(fit$subset)[, colnames(x), drop = FALSE])
  }
)

arguments <- commandArgs(trailingOnly = TRUE)
name <- arguments[1]
setwd(arguments[2])
if (!requireNamespace(name, quietly = TRUE)) quit(status = 3)

request <- scan("request", list(n = 0, p = 0, smallest = 0, largest = 0, criterion = "", threads = 0, enough = 0),
                quiet = TRUE)
table <- matrix(readBin("data", "double", request$n * (request$p + 1)), request$n)
y <- table[, 1]
x <- table[, -1, drop = FALSE]
colnames(x) <- paste0("x", seq_len(request$p))
solver <- solvers[[name]]

invisible(solver(x[, 1:3], y, 1, 2, request$criterion)) # first-call costs
cat("\nready\n")
flush(stdout())
times <- numeric()
while (sum(times) < request$enough) {
  start <- Sys.time()
  chosen <- solver(x, y, request$smallest, request$largest, request$criterion)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
subsets <- apply(chosen, 1, function(row) paste(which(row) - 1, collapse = " "))
writeLines(c(as.character(packageVersion(name)), format(min(times), digits = 9), subsets), "answer")
