# A playbook: the stages that a user goes through, and the modules of each.
# Copy this file, change it, and load it with: deck playbook add FILE

id: sherpa-nom035-v1
title: Implementar la NOM-035
language: es

stages:
  - id: diagnostic
    title: Diagnóstico
    modules:
      - id: NOM035-001
        title: Diagnóstico inicial NOM-035
        # progress_score is the share of all weights that belongs to completed modules.
        weight: 35
      - id: NOM035-002
        title: Política de Prevención
        weight: 15
    resources:
      - title: Guía de diagnóstico rápido

  - id: implementation
    title: Implementación
    modules:
      - id: NOM035-003
        title: Aplicación de cuestionarios
        weight: 20
        resources:
          - title: Cómo presentar el cuestionario al personal
      - id: NOM035-004
        title: Medidas de control
        weight: 20

  - id: follow_up
    title: Seguimiento
    modules:
      - id: NOM035-005
        title: Registros y evidencia
        weight: 10

resources:
  # Offered only while the user has a blocker of this type.
  - title: Cómo justificar el presupuesto ante la dirección
    blocker_type: budget
