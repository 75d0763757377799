"""The kernels that search on deviance. Throughout, a deviance is a share of the null model's."""
