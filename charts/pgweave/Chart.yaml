apiVersion: v2
name: pgweave
description: A PostgreSQL-protocol server over MongoDB, Druid, relational databases and files
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
