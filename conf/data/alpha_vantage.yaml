title: Alpha Vantage
earnings:
  signature: [fiscalDateEnding, reportedDate]
  columns:
    period_end: [fiscalDateEnding]
  share_basis: adjusted
prices: &prices
  signature: [adjusted_close, split_coefficient]
  columns:
    split: [split_coefficient]
market: *prices
