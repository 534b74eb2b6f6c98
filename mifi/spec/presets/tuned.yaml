name: Tuned
algorithms: [PPO, SAC]
lofi_percent: [0, 60, 100]
seeds: [42, 43]
total_steps: 96000
n_envs: 32
eval_episodes: 100
precision: auto
hyperparameters:
  PPO: {n_steps: 50, batch_size: 400, n_epochs: 4, policy_kwargs: {net_arch: [64, 64]}}
  SAC: {policy_kwargs: {net_arch: [64, 64]}}
