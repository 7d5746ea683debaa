# What `gcnflow deploy` makes, for teams that deploy with Prefect's own command:
#   prefect deploy --all --prefect-file infra/deploy/prefect.yaml
name: gcnflow

# Workers have gcnflow installed, so there is no code to fetch. With no step at all, Prefect would add one
# that points at this folder.
pull:
  - prefect.deployments.steps.set_working_directory: {directory: .}

deployments:
  - name: digits
    entrypoint: flows.train.train
    parameters:
      job: {dataset: digits, name: digits}
    schedules: [{cron: "0 3 * * *", timezone: UTC}]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    work_pool: {name: gcnflow}

  - name: digits-answers
    entrypoint: flows.score.score
    parameters:
      job: {model: "models:/digits@champion", out: "s3://gcnflow/answers/digits.parquet"}
    schedules: [{cron: "0 5 * * *", timezone: UTC}]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    work_pool: {name: gcnflow}
