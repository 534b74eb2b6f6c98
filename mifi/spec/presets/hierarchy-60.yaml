kind: hierarchy
name: Hierarchical simulation, 60 aircraft
aircraft: 60
noise_offsets: [0, 2, 4, 6, 8, 10]
