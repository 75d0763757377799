# Writes tests/reference/values: seeded tables, and what R's packages make of them and of the prostate data.
# Run from the repository's root: Rscript scripts/reference_values.R
needed <- c("BMA", "BMS", "jsonlite", "leaps", "MASS", "MuMIn", "sandwich", "survival")
absent <- Filter(function(name) !requireNamespace(name, quietly = TRUE), needed)
if (length(absent)) stop("Install these R packages first: ", toString(absent), call. = FALSE)
options(na.action = "na.fail") # which dredge requires

path <- function(name, ending) sprintf("tests/reference/values/%s.%s", name, ending)

# Writes a named list of cases, one on each line.
write_cases <- function(name, cases) {
  json <- function(case) jsonlite::toJSON(case, auto_unbox = TRUE, digits = I(12), dataframe = "columns", na = "null")
  writeLines(c("{", paste(sprintf('"%s": %s', names(cases), sapply(cases, json)), collapse = ",\n"), "}"), path(name, "json"))
}

# A model is named by its terms or columns, with spaces between.
spaced <- function(names) paste(names, collapse = " ")
name_rows <- function(held) unname(apply(held, 1, function(row) spaced(colnames(held)[row])))

# A row for each submodel that respects marginality, with what `measure` makes of its fit.
every_model <- function(fit, measure) {
  offsets <- grep("^offset", MuMIn::getAllTerms(fit), value = TRUE) # or dredge takes them for terms
  calls <- suppressMessages(MuMIn::dredge(fit, fixed = if (length(offsets)) offsets, evaluate = FALSE))
  do.call(rbind, unname(lapply(calls, function(call) {
    model <- eval(call)
    data.frame(terms = spaced(labels(terms(model))), size = model$rank - 1, measure(model))
  })))
}

for (part in c("tables", "linear", "criteria", "glm", "average", "families", "theta", "cox")) {
  source(sprintf("scripts/references/%s.R", part))
}
versions <- sapply(needed, function(name) format(packageVersion(name)))
writeLines(c(paste("R", getRversion()), paste(needed, versions)), path("versions", "txt"))
