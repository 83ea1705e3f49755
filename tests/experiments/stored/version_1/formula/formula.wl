predict[surprise_] := (0) + 0.009498558473959025
