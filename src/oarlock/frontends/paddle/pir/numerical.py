"""The forms of PIR's operators for complex numbers, signals, factorisations and random numbers."""

from oarlock.frontends.paddle.pir.forms import forms

forms("real imag conj angle as_complex as_real fft_c2c fft_r2c fft_c2r frame overlap_add")
forms("complex", "X Y")
forms("stft", "X Window")

forms("cholesky eigvals matrix_power matrix_rank")
forms("solve triangular_solve cholesky_solve", "X Y")
forms("det:determinant slogdet:slogdeterminant", "Input")
forms("slogdet_v2", results="Sign LogDet")
forms("eig eigh eigvalsh", results="Eigenvalues Eigenvectors", uplo="UPLO")
forms("svd", results="U S VH")
forms("svdvals", results="S")
forms("qr", results="Q R")
forms("lu", results="Out Pivots Infos", pivot="pivots")
forms("lu_unpack", "X Pivots", "Pmat L U")
forms("lu_solve", "X Lu Pivots")
forms("matrix_rank_tol:matrix_rank", "X TolTensor")
forms("matrix_rank_atol_rtol:matrix_rank", "X TolTensor Rtol", fixed={"use_default_tol": False, "has_rtol": True})
forms("lstsq", "X Y @rcond", "Solution Residuals Rank SingularValues")

forms("uniform:uniform_random", "@shape[] @min @max")
forms("gaussian:gaussian_random randint", "@shape[]")
forms("uniform_random_batch_size_like", "Input")
forms("uniform_inplace:uniform_random_inplace gaussian_inplace bernoulli poisson standard_gamma gumbel_softmax")
forms("exponential_:exponential", lam="lambda", overwrites=0)
forms("random:randint", renamed={"from": "low", "to": "high"})
forms("randperm", "")
forms("binomial", "Count Prob")
forms("dirichlet", "Alpha")
forms("multinomial", "X @num_samples")
