# Will a defendant stay clear of a new offence? 11,038 people in Broward County, from ProPublica.
# Shows: a download, a row filter, a list of features, and a favourable label of 0.
#
# The file has no licence and names real people, so it is not bundled. It is fetched on first
# use; --data takes a local copy instead.
download:
  url: https://raw.githubusercontent.com/propublica/compas-analysis/master/compas-scores.csv
  sha256: c9864c9e48c0a9e32ab23f7ad05a454d7624a4625c2a54d4447921de544fd8a2
drop_rows:
  is_recid: [-1]  # no case was found

target: is_recid
favourable: 0

sensitive: [race_group]
derive:
  race_group:
    column: race
    cases:
      African-American: [African-American]
    otherwise: Other
protected: [sex]
allow_feature: [age, c_charge_desc]  # as the papers read them; most charges are rare, as names are
limit: ["equalized_odds_difference<=0.1"]

# is_violent_recid is not among these, since it gives the label away.
features:
  - age
  - juv_fel_count
  - juv_misd_count
  - juv_other_count
  - decile_score
  - priors_count
  - c_charge_degree
  - c_charge_desc
