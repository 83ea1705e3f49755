predict_formula <- function(surprise) {
  surprise <- pmin(pmax(surprise, -0.01844578109463922), 0.026487003421538317)
  0*surprise + 0.009498558473959025
}
