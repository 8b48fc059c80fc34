# Will a client take a term deposit? 45,211 calls by a Portuguese bank.
# Shows: a group made from a range of a number.
data: bundled:bank
target: y
favourable: "yes"

sensitive: [age_band]
derive:
  age_band:
    column: age
    cases:
      25 to 60: {min: 25, max: 60}
    otherwise: under 25 or over 60
allow_feature: [marital]  # as the papers read it
# The smaller group has 1,997 rows, too few to certify a much tighter limit.
limit: ["demographic_parity_difference<=0.1"]

drop:
  - duration  # the call's length is known only once its outcome is
