title: I/B/E/S detail
earnings:
  signature: [value, fpedats, anndats, [analys, estimator, anndats_act]]
  columns:
    ibes_ticker: [ticker]
    ticker: [oftic]
    # ANNDATS and ANNTIMS are the forecast's.
    date: [anndats_act]
    timing: [anntims_act]
    estimate: [value]
    forecast_date: [anndats]
    analyst: [analys, estimator]
    broker: [estimator]
    currency: [report_curr]
    estimate_currency: [curr]
    actual_currency: [curr_act]
  required: [analyst]
  keep: {measure: [EPS], fpi: ["6"]}
  keep_annual: {measure: [EPS], fpi: ["1"]}
  usual_basis: adjusted
