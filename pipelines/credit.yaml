# Is an applicant a good credit risk? The 1,000 loans of the German Credit data.
# Shows: a group made from a list of values. So few rows can certify only a loose limit.
data: bundled:credit
target: class
favourable: good

# The data has no column for sex. Grömping (2019) found this coding of it unreliable.
sensitive: [sex]
derive:
  sex:
    column: personal_status
    cases:
      male: [male single, male married or widowed, male divorced or separated]
      female: [female divorced separated or married]
protected: [foreign_worker]
allow_feature: [age]  # as the papers read it
limit: ["demographic_parity_ratio>=0.8"]

# Approving everyone is 70% accurate, and so few rows cannot show that a model beats that.
# The data's author puts a bad loan at five wrong refusals: for that, use `cost_ratio: 5` instead.
objective: balanced_accuracy
