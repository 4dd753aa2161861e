# MultiWorkerMirroredStrategy reads the TF_CONFIG that gpufence sets.
apiVersion: gpufence.dev/v1alpha1
kind: TrainingJob
metadata: {name: tensorflow}
spec:
  framework: TensorFlow
  workers: 2
  template:
    spec:
      containers:
        - name: trainer
          image: tensorflow/tensorflow:2.18.0-gpu
          command: [python3, -c]
          args:
            - |
              import tensorflow as tf

              strategy = tf.distribute.MultiWorkerMirroredStrategy()
              index = strategy.cluster_resolver.task_id
              values = strategy.run(lambda: tf.constant(index + 1.0))
              total = strategy.reduce("SUM", values, axis=None)
              print(f"worker {index} of {strategy.num_replicas_in_sync}: the sum is {int(total)}")
