kind: hierarchy
name: Hierarchical simulation, 12 aircraft
aircraft: 12
noise_offsets: [0, 2, 4, 6, 8, 10]
