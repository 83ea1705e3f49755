title: I/B/E/S to CRSP link
link:
  signature: [ticker, permno, [sdate, score]]
  columns:
    ibes_ticker: [ticker]
    ticker: []
    start: [sdate]
    end: [edate]
    rank: [score]
  # Higher scores are matches by exchange ticker, or doubtful ones.
  keep: {score: ["0", "1", "2"]}
