# Does a child draw a computer programmer as a woman? A survey of 866 pupils, in Basque.
# Shows: a pipeline for a private table. Its owner runs: fairops tune infor --data FILE
target: MarrazkiarenGeneroa  # the gender of the drawing
# Neither answer is good or bad for the child. This one, "not a woman", is the thesis's Y = 1.
favourable: EzEmakumezkoa

sensitive: [Sexua]  # Mutila is a boy, Neska a girl
limit: ["demographic_parity_difference<=0.1"]
