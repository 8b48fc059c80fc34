# Is an application to a nursery school recommended at all? 12,960 rows made by a rule model.
# Shows: a yes-or-no label made from five classes, and the leak gate.
data: bundled:nursery
target: recommended
favourable: "yes"
derive:
  recommended:
    column: class
    cases:
      "no": [not_recom]
    otherwise: "yes"

sensitive: [finance]
limit: ["demographic_parity_difference<=0.05"]

# `health` alone decides this label, so the gate `leak` stops the run. Health is known when an
# application is judged, and no other column says anything of the label, so accept it:
# allow_feature: [health]
