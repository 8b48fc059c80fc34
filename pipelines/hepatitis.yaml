# Will a patient survive? 155 cases of hepatitis.
# Shows: data too small to certify. One group has 16 rows, so the gate group_size stops the run.
data: bundled:hepatitis
target: class
favourable: live

# Sources disagree on which sex the 139 are. The table follows UCI's order of values: male.
sensitive: [sex]
allow_feature: [age]  # as the papers read it
# The group of 16 has no deaths, so a limit on equalized odds could not be measured.
limit: ["demographic_parity_difference<=0.05"]
objective: balanced_accuracy  # four in five live

drop: [alk_phosphate, albumin, protime]  # often missing

# To go on all the same:
# gates: {group_size: {min_value: 16}}
