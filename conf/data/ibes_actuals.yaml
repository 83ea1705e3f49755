title: I/B/E/S actuals
actuals: &actuals
  signature: [pends, value, anndats]
  columns:
    ibes_ticker: [ticker]
    ticker: [oftic]
    date: [anndats]
    actual: [value]
    actual_currency: [curr_act]
  keep: {measure: [EPS], pdicity: [QTR]}
  keep_annual: {measure: [EPS], pdicity: [ANN]}
earnings:
  <<: *actuals
  signature: [pdicity]  # shorter than that of a forecast file that was merged with it
  has_forecasts: false
