title: CRSP, older format
prices:
  signature: [permno, [prc, ret]]
  columns:
    close: [prc]
    delisting_return: [dlret]
    shares: [shrout]
  unsigned: [close]  # a negative price is the midpoint of the quotes
  missing: {return: "[a-z]", delisting_return: "[a-z]"}
  missing_numbers: [-44, -55, -66, -77, -88, -99]
  units: {shares: 1000}
  has_decimal_returns: true
  as_traded: true
  currency: USD
market:
  signature: [[vwretd, sprtrn, ewretd]]
  falls_back: false
  columns:
    date: [date, caldt, dlycaldt]
    return: [vwretd, sprtrn, ewretd]
  missing_numbers: [-44, -55, -66, -77, -88, -99]
