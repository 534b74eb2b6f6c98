name: Demo
algorithms: [SAC]
lofi_percent: [0, 60, 90, 100]
seeds: [42, 43, 44, 45, 46, 47]
total_steps: 1050000
n_envs: 100
precision: auto
validation_episodes: 20
task:
  observed_aircraft: 6
  order: threat
  sight_nm: 11
  fine_drift: true
  approach_features: true
hyperparameters:
  PPO:
    learning_rate: lin_4e-3
    gamma: 0.98
    gae_lambda: 0.8
    n_steps: 50
    batch_size: 1000
    n_epochs: 3
    ent_coef: 0.01
    policy_kwargs: {encoder: set, encoder_arch: [32, 32], net_arch: [64, 64], activation_fn: relu}
  SAC:
    learning_rate: lin_5e-3
    gamma: 0.98
    n_steps: 5
    batch_size: 384
    tau: 0.1
    ent_coef: auto_0.005
    target_entropy: -3
    mirror_samples: true
    policy_kwargs: {encoder: set, encoder_arch: [32, 32], net_arch: [64, 64], n_critics: 1}
