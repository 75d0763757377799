# The tables. Each is read back from its file, so that R and the tests start from the same digits.
keep <- function(name, table) {
  write.csv(table, path(name, "csv"), row.names = FALSE, quote = FALSE)
  read.csv(path(name, "csv"), stringsAsFactors = TRUE)
}
set.seed(1)

prostate <- read.csv("fastsubset/data/prostate.csv")
prostate_factors <- transform(prostate, svi = factor(svi), gleason = factor(gleason)) # level 8 has one row

# Neighbours are correlated and their effects cancel, which misleads greedy searches. The units differ widely.
correlated <- local({
  X <- matrix(rnorm(50 * 14), 50) %*% chol(toeplitz(0.85^(0:13)))
  y <- 3 + X %*% c(1.5, -1.5, 0, 0, 0.5, 0, 0, 1, -1.2, 0, 0, 0.4, 0, 0) + rnorm(50)
  X <- sweep(X + 1, 2, 10^rep_len(-1:2, 14), "*")
  colnames(X) <- letters[1:14]
  keep("correlated", signif(data.frame(y, X), 4))
})

# Few rows of series that all follow one trend, far from zero.
trends <- local({
  X <- sapply(1:6, function(j) 200 * j + (1:16) * j + rnorm(16, sd = 0.1 * j))
  colnames(X) <- letters[1:6]
  keep("trends", round(data.frame(y = X %*% c(2, 0, -1, 0, 0.3, 0) + rnorm(16, sd = 0.2), X), 3))
})

# Factors and numbers, with a response for each family. The counts are overdispersed.
mixed <- local({
  n <- 120
  table <- data.frame(
    a = round(rnorm(n), 2), b = round(runif(n, 0, 10), 1), c = round(rexp(n), 2),
    g = sample(c("u", "v", "w"), n, TRUE), h = sample(c("p", "q"), n, TRUE),
    exposure = round(runif(n, 0.5, 3), 1), trials = sample(2:9, n, TRUE)
  )
  link <- with(table, 0.7 * a - 0.1 * b + 0.8 * (g == "v") + 0.6 * a * (h == "q"))
  table$y <- round(link + rt(n, 5), 2)
  table$event <- rbinom(n, 1, plogis(link))
  table$successes <- rbinom(n, table$trials, plogis(link + rnorm(n, sd = 0.7)))
  table$count <- rnbinom(n, size = 3, mu = table$exposure * exp(1 + link / 2))
  table$rare <- replace(sample(c("r", "s"), n, TRUE), which.max(table$event), "t") # its one row is separated
  keep("mixed", table)
})

lifetimes <- keep("lifetimes", data.frame(hours = round(rweibull(25, 1.4, 80), 1)))
