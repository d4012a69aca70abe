# The part of Parca's configuration that scrapes lockstat serve -o. Without -o, turn off mutex too.
scrape_configs:
  - job_name: lockstat
    static_configs:
      - targets: ["127.0.0.1:9753"]
    profiling_config:
      path_prefix: /cumulative
      pprof_config:
        process_cpu: {enabled: false}
        memory: {enabled: false}
        goroutine: {enabled: false}
