"""The kernels for binomial and Poisson models. Throughout, a deviance is a share of the null model's."""
