name: Tuned SAC for an hour
algorithms: [SAC]
lofi_percent: [0]
seeds: [42]
total_steps: 84000000
n_envs: 1000
precision: auto
high_fidelity: twin
final_policy: best
validation_episodes: 500
task:
  observed_aircraft: 12
  order: threat
  sight_nm: 13
  fine_drift: true
  approach_features: true
hyperparameters:
  SAC:
    learning_rate: lin_2e-3
    gamma: 0.988
    n_steps: 5
    batch_size: 3072
    buffer_size: 1500000
    tau: 0.05
    ent_coef: auto_0.005
    target_entropy: -3
    mirror_samples: true
    policy_kwargs: {encoder: set, encoder_arch: [96, 96], net_arch: [192, 192], n_critics: 1}
