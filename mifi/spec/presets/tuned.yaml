name: Tuned SAC
algorithms: [SAC]
lofi_percent: [0]
seeds: [42]
total_steps: 20700000
n_envs: 600
precision: auto
high_fidelity: twin
task:
  observed_aircraft: 10
  order: threat
  sight_nm: 12
  fine_drift: true
  approach_features: true
hyperparameters:
  SAC:
    learning_rate: lin_3e-3
    gamma: 0.985
    n_steps: 5
    batch_size: 1536
    buffer_size: 600000
    tau: 0.08
    ent_coef: auto_0.005
    target_entropy: -3
    mirror_samples: true
    policy_kwargs: {encoder: set, encoder_arch: [64, 64], net_arch: [128, 128], n_critics: 1}
