title: Yahoo Finance or yfinance
earnings:
  signature: [eps_estimate, reported_eps]
  share_basis: adjusted
prices:
  signature: [[open, dividends], close, [volume, dividends], [adj_close, stock_splits]]
  columns:
    dividend: [dividends]
    applied_split: [stock_splits]  # the close is already divided by it
  as_traded: false
market:
  signature: [open, close, volume, [adj_close, stock_splits]]
