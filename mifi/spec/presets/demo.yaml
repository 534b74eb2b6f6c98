name: Demo
algorithms: [PPO, SAC]
lofi_percent: [0, 60, 100]
seeds: [42, 43]
total_steps: 2400000
n_envs: 100
precision: auto
hyperparameters:
  PPO:
    learning_rate: lin_4e-3
    gamma: 0.98
    gae_lambda: 0.8
    n_steps: 50
    batch_size: 1000
    n_epochs: 3
    ent_coef: 0.01
    policy_kwargs: {net_arch: [64, 64, 64], activation_fn: relu}
  SAC:
    learning_rate: lin_5e-3
    gamma: 0.98
    n_steps: 6
    train_freq: 2
    tau: 0.08
    ent_coef: auto_0.02
    policy_kwargs: {net_arch: [64, 64, 64]}
