# Beside OFTIC, the exchange's ticker, TICKER is I/B/E/S's own code.
title: Table with I/B/E/S tickers
earnings:
  signature: [oftic]
  columns:
    ibes_ticker: [ticker]
    ticker: [oftic]
    actual_currency: [curr_act]
  usual_basis: adjusted
