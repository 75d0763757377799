# Time BranchGLM's search: Rscript branchglm.R FILE FAMILY LINK METRIC, for a CSV without a header whose first column is
# the response. It prints "ready" when the clock starts, and then the seconds and the winner's columns, counted from 0.

if (!requireNamespace("BranchGLM", quietly = TRUE)) quit(status = 3)
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv(given[1], header = FALSE)
search <- function(table) {
  BranchGLM::VariableSelection(V1 ~ ., table, given[2], given[3], metric = given[4], showprogress = FALSE)
}

invisible(search(table[, 1:3])) # first-call costs
writeLines("ready")
flush(stdout())
seconds <- system.time(found <- search(table))[["elapsed"]]
writeLines(as.character(c(seconds, which(found$bestmodels[-1, 1] == 1) - 1)))
