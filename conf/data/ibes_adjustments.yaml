title: I/B/E/S adjustments
adjustments:
  signature: [[spdates, statpers], [adj, adjspf]]
  columns:
    ibes_ticker: [ticker]
    ticker: [oftic]
    date: [spdates, statpers]
    factor: [adj, adjspf]
