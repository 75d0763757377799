"""The kernels for the families that need the rows. Throughout, a deviance is a share of the null model's."""
