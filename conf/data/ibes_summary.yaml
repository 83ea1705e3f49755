title: I/B/E/S summary
earnings:
  signature: [statpers, [medest, meanest]]
  columns:
    ibes_ticker: [ticker]
    ticker: [oftic]
    date: [anndats_act, anndats]
    timing: [anntims_act, anntims]
    actual: [actual, value]
    forecast_date: [statpers]
    currency: [curcode]
    actual_currency: [curr_act]
  keep: {measure: [EPS], fpi: ["6"], fiscalp: [QTR]}
  keep_annual: {measure: [EPS], fpi: ["1"], fiscalp: [ANN]}
  usual_basis: adjusted
