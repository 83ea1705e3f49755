import numpy


def predict(surprise):
    surprise = numpy.asarray(surprise, float)
    surprise = numpy.clip(surprise, -0.01844578109463922, 0.026487003421538317)
    return 0 * surprise + 0.009498558473959025
