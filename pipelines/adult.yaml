# Does a person earn over $50,000 a year? 48,842 people from the US census of 1994.
# To use a table of your own, copy this file and give `data` its path.
data: bundled:adult
target: income
favourable: ">50K"

sensitive: [sex]
protected: [race, native-country]  # reported, never features
allow_feature: [age, marital-status]  # as the papers read them
limit: ["demographic_parity_difference<=0.05"]

drop:
  - fnlwgt  # a survey weight, not a fact about the person
  - part    # which of UCI's two files the row is from

# For the 32,561 rows of adult.data alone:
# keep_rows: {part: [train]}
evidence: sealed
