data: applications.csv
target: repaid
favourable: "yes"
sensitive: [sex]
limit: ["demographic_parity_ratio>=0.8"]
learners: [scorecard]
increasing: [income, years_in_job]
decreasing: [debt_percent, late_cards, late_loans]
reasons:
  R01: {columns: [income], low: "Income too low"}
  R02: {columns: [debt_percent], high: "Debts too high for your income"}
  R03: {columns: [late_cards, late_loans], high: "Late payments"}
  R04: {columns: [years_in_job], low: "Too short a time in your job"}
