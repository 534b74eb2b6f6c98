kind: search
name: Search for SAC's settings
algorithm: SAC
trials: 24
total_steps: 600000
n_envs: 100
precision: auto
hyperparameters:
  SAC:
    train_freq: 2
    ent_coef: auto_0.02
    policy_kwargs: {net_arch: [64, 64, 64]}
space:
  learning_rate: {low: lin_3e-4, high: lin_2e-2, log: true}
  gamma: {low: 0.95, high: 0.995}
  tau: {low: 0.005, high: 0.2, log: true}
  n_steps: {low: 1, high: 10}
  batch_size: [128, 256]
