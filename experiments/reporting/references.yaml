# What a report's methods may cite, by key. Add only sources that you have checked.
akaike1974:
  authors: ["Akaike, H."]
  year: 1974
  title: "A new look at the statistical model identification"
  journal: IEEE Transactions on Automatic Control
  volume: 19
  pages: 716-723
breiman2001:
  authors: ["Breiman, L."]
  year: 2001
  title: "Random forests"
  journal: Machine Learning
  volume: 45
  pages: 5-32
brown1985:
  authors: ["Brown, S. J.", "Warner, J. B."]
  year: 1985
  title: "Using daily stock returns: The case of event studies"
  journal: Journal of Financial Economics
  volume: 14
  pages: 3-31
cameron2008:
  authors: ["Cameron, A. C.", "Gelbach, J. B.", "Miller, D. L."]
  year: 2008
  title: "Bootstrap-based improvements for inference with clustered errors"
  journal: The Review of Economics and Statistics
  volume: 90
  pages: 414-427
cameron2011:
  authors: ["Cameron, A. C.", "Gelbach, J. B.", "Miller, D. L."]
  year: 2011
  title: "Robust inference with multiway clustering"
  journal: Journal of Business & Economic Statistics
  volume: 29
  pages: 238-249
clarke2007:
  authors: ["Clarke, K. A."]
  year: 2007
  title: "A simple distribution-free test for nonnested model selection"
  journal: Political Analysis
  volume: 15
  pages: 347-363
cleveland1988:
  authors: ["Cleveland, W. S.", "Devlin, S. J."]
  year: 1988
  title: "Locally weighted regression: An approach to regression analysis by local fitting"
  journal: Journal of the American Statistical Association
  volume: 83
  pages: 596-610
cox1962:
  authors: ["Cox, D. R."]
  year: 1962
  title: "Further results on tests of separate families of hypotheses"
  journal: Journal of the Royal Statistical Society, Series B
  volume: 24
  pages: 406-424
das1994:
  authors: ["Das, S.", "Lev, B."]
  year: 1994
  title: "Nonlinearity in the returns-earnings relation: Tests of alternative specifications and explanations"
  journal: Contemporary Accounting Research
  volume: 11
  pages: 353-379
davidson1981:
  authors: ["Davidson, R.", "MacKinnon, J. G."]
  year: 1981
  title: "Several tests for model specification in the presence of alternative hypotheses"
  journal: Econometrica
  volume: 49
  pages: 781-793
diebold1995:
  authors: ["Diebold, F. X.", "Mariano, R. S."]
  year: 1995
  title: "Comparing predictive accuracy"
  journal: Journal of Business & Economic Statistics
  volume: 13
  pages: 253-263
driscoll1998:
  authors: ["Driscoll, J. C.", "Kraay, A. C."]
  year: 1998
  title: "Consistent covariance matrix estimation with spatially dependent panel data"
  journal: The Review of Economics and Statistics
  volume: 80
  pages: 549-560
fama1973:
  authors: ["Fama, E. F.", "MacBeth, J. D."]
  year: 1973
  title: "Risk, return, and equilibrium: Empirical tests"
  journal: Journal of Political Economy
  volume: 81
  pages: 607-636
fama1993:
  authors: ["Fama, E. F.", "French, K. R."]
  year: 1993
  title: "Common risk factors in the returns on stocks and bonds"
  journal: Journal of Financial Economics
  volume: 33
  pages: 3-56
fieller1954:
  authors: ["Fieller, E. C."]
  year: 1954
  title: "Some problems in interval estimation"
  journal: Journal of the Royal Statistical Society, Series B
  volume: 16
  pages: 175-185
fortin2012:
  authors: ["Fortin, F.-A.", "De Rainville, F.-M.", "Gardner, M.-A.", "Parizeau, M.", "Gagné, C."]
  year: 2012
  title: "DEAP: Evolutionary algorithms made easy"
  journal: Journal of Machine Learning Research
  volume: 13
  pages: 2171-2175
foster1977:
  authors: ["Foster, G."]
  year: 1977
  title: "Quarterly accounting data: Time-series properties and predictive-ability results"
  journal: The Accounting Review
  volume: 52
  pages: 1-21
freeman1992:
  authors: ["Freeman, R. N.", "Tse, S. Y."]
  year: 1992
  title: "A nonlinear model of security price responses to unexpected earnings"
  journal: Journal of Accounting Research
  volume: 30
  pages: 185-209
friedman2001:
  authors: ["Friedman, J. H."]
  year: 2001
  title: "Greedy function approximation: A gradient boosting machine"
  journal: The Annals of Statistics
  volume: 29
  pages: 1189-1232
goldstein2015:
  authors: ["Goldstein, A.", "Kapelner, A.", "Bleich, J.", "Pitkin, E."]
  year: 2015
  title: "Peeking inside the black box: Visualizing statistical learning with plots of individual conditional expectation"
  journal: Journal of Computational and Graphical Statistics
  volume: 24
  pages: 44-65
hansen2005:
  authors: ["Hansen, P. R."]
  year: 2005
  title: "A test for superior predictive ability"
  journal: Journal of Business & Economic Statistics
  volume: 23
  pages: 365-380
hansen2011:
  authors: ["Hansen, P. R.", "Lunde, A.", "Nason, J. M."]
  year: 2011
  title: "The model confidence set"
  journal: Econometrica
  volume: 79
  pages: 453-497
hayn1995:
  authors: ["Hayn, C."]
  year: 1995
  title: "The information content of losses"
  journal: Journal of Accounting and Economics
  volume: 20
  pages: 125-153
koza1992:
  authors: ["Koza, J. R."]
  year: 1992
  title: "Genetic Programming: On the Programming of Computers by Means of Natural Selection"
  publisher: MIT Press
liang1986:
  authors: ["Liang, K.-Y.", "Zeger, S. L."]
  year: 1986
  title: "Longitudinal data analysis using generalized linear models"
  journal: Biometrika
  volume: 73
  pages: 13-22
mackinnon1985:
  authors: ["MacKinnon, J. G.", "White, H."]
  year: 1985
  title: "Some heteroskedasticity-consistent covariance matrix estimators with improved finite sample properties"
  journal: Journal of Econometrics
  volume: 29
  pages: 305-325
milev:
  authors: ["Milev, J. G."]
  title: "Search for a structural specification of the earnings-returns relation"
  note: Working paper
newey1987:
  authors: ["Newey, W. K.", "West, K. D."]
  year: 1987
  title: "A simple, positive semi-definite, heteroskedasticity and autocorrelation consistent covariance matrix"
  journal: Econometrica
  volume: 55
  pages: 703-708
pedregosa2011:
  authors: ["Pedregosa, F.", "Varoquaux, G.", "Gramfort, A.", "Michel, V.", "Thirion, B.",
    "Grisel, O.", "Blondel, M.", "Prettenhofer, P.", "Weiss, R.", "Dubourg, V.", "Vanderplas, J.",
    "Passos, A.", "Cournapeau, D.", "Brucher, M.", "Perrot, M.", "Duchesnay, É."]
  year: 2011
  title: "Scikit-learn: Machine learning in Python"
  journal: Journal of Machine Learning Research
  volume: 12
  pages: 2825-2830
ploberger2003:
  authors: ["Ploberger, W.", "Phillips, P. C. B."]
  year: 2003
  title: "Empirical limits for time series econometric models"
  journal: Econometrica
  volume: 71
  pages: 627-673
politis1994:
  authors: ["Politis, D. N.", "Romano, J. P."]
  year: 1994
  title: "The stationary bootstrap"
  journal: Journal of the American Statistical Association
  volume: 89
  pages: 1303-1313
politis2004:
  authors: ["Politis, D. N.", "White, H."]
  year: 2004
  title: "Automatic block-length selection for the dependent bootstrap"
  journal: Econometric Reviews
  volume: 23
  pages: 53-70
ramsey1969:
  authors: ["Ramsey, J. B."]
  year: 1969
  title: "Tests for specification errors in classical linear least-squares regression analysis"
  journal: Journal of the Royal Statistical Society, Series B
  volume: 31
  pages: 350-371
rissanen1978:
  authors: ["Rissanen, J."]
  year: 1978
  title: "Modeling by shortest data description"
  journal: Automatica
  volume: 14
  pages: 465-471
romano2005:
  authors: ["Romano, J. P.", "Wolf, M."]
  year: 2005
  title: "Stepwise multiple testing as formalized data snooping"
  journal: Econometrica
  volume: 73
  pages: 1237-1282
starica:
  authors: ["Starica, C."]
  title: "Assessing the price-earnings association in the age of machine learning"
  note: Working paper, University of Neuchâtel
teets1996:
  authors: ["Teets, W. R.", "Wasley, C. E."]
  year: 1996
  title: "Estimating earnings response coefficients: Pooled versus firm-specific models"
  journal: Journal of Accounting and Economics
  volume: 21
  pages: 279-295
vuong1989:
  authors: ["Vuong, Q. H."]
  year: 1989
  title: "Likelihood ratio tests for model selection and non-nested hypotheses"
  journal: Econometrica
  volume: 57
  pages: 307-333
white1980:
  authors: ["White, H."]
  year: 1980
  title: "A heteroskedasticity-consistent covariance matrix estimator and a direct test for heteroskedasticity"
  journal: Econometrica
  volume: 48
  pages: 817-838
white2000:
  authors: ["White, H."]
  year: 2000
  title: "A reality check for data snooping"
  journal: Econometrica
  volume: 68
  pages: 1097-1126
wu1986:
  authors: ["Wu, C. F. J."]
  year: 1986
  title: "Jackknife, bootstrap and other resampling methods in regression analysis"
  journal: The Annals of Statistics
  volume: 14
  pages: 1261-1295
