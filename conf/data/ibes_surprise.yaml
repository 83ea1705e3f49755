title: I/B/E/S surprise
earnings:
  signature: [surpmean, anndats]
  columns:
    ibes_ticker: [ticker]
    ticker: [oftic]
    mean_estimate: [surpmean]  # the consensus, not the surprise
    actual_currency: [curr_act]
  keep: {measure: [EPS], fiscalp: [QTR]}
  keep_annual: {measure: [EPS], fiscalp: [ANN]}
  usual_basis: adjusted
