"""CLASSIFIER's labels when the request brings none: a person's mail, notes and papers."""

SPANISH = """
FINANZAS
  FACTURA: factura de un proveedor, con su importe y su vencimiento
  PAGO: pagos, cobros, transferencias y recibos
  BANCO: cuenta bancaria, tarjeta, préstamo o inversión
  IMPUESTOS: declaración de la renta, IVA y Hacienda
LEGAL
  CONTRATO: firma y cláusulas de un contrato
  LITIGIO: abogado, demanda, juicio o multa
  TRAMITE: solicitud de un permiso, un certificado o un documento de identidad
TRABAJO
  REUNION: reunión con el equipo o con un cliente
  PROYECTO: tareas, plazos e informes de un proyecto
  EMPLEO: oferta de empleo, entrevista, nómina o despido
COMPRAS
  PEDIDO: envío y entrega de un pedido
  OFERTA: precios, descuentos y promociones
  RECLAMACION: queja por un producto defectuoso, devolución o reembolso
SALUD
  CITA_MEDICA: consulta con el médico o el dentista
  TRATAMIENTO: síntomas, enfermedades y medicamentos
VIAJES
  TRANSPORTE: vuelos, trenes y billetes
  ALOJAMIENTO: reserva de hotel para las vacaciones
HOGAR
  VIVIENDA: alquiler, mudanza y reparaciones en casa
  COMIDA: cocina, recetas y supermercado
PERSONAL
  FAMILIA: padres, hijos y pareja
  AMIGOS: planes con amigos, fiestas y cumpleaños
EDUCACION: clases, cursos, exámenes y estudios
TECNOLOGIA
  SOPORTE: fallo de un ordenador, una aplicación o una contraseña
  CIENCIA: investigación y descubrimientos científicos
OCIO
  DEPORTE: partidos, equipos y entrenamiento
  CULTURA: cine, música, libros y espectáculos
ACTUALIDAD: noticias de política, gobierno y elecciones
"""

ENGLISH = """
FINANCE
  INVOICE: a supplier's invoice, with its amount and due date
  PAYMENT: payments, charges, transfers and receipts
  BANKING: bank account, card, loan or investment
  TAXES: tax return, VAT and the tax office
LEGAL
  CONTRACT: signing a contract, and its clauses
  DISPUTE: lawyer, lawsuit, trial or fine
  PAPERWORK: applying for a permit, a certificate or an identity document
WORK
  MEETING: meeting with the team or a client
  PROJECT: a project's tasks, deadlines and reports
  EMPLOYMENT: job offer, interview, payslip or dismissal
SHOPPING
  ORDER: shipping and delivery of an order
  OFFER: prices, discounts and promotions
  COMPLAINT: complaint about a faulty product, return or refund
HEALTH
  MEDICAL_APPOINTMENT: visit to the doctor or the dentist
  TREATMENT: symptoms, illnesses and medicines
TRAVEL
  TRANSPORT: flights, trains and tickets
  LODGING: hotel booking for a holiday
HOME
  HOUSING: rent, moving house and home repairs
  FOOD: cooking, recipes and groceries
PERSONAL
  FAMILY: parents, children and partner
  FRIENDS: plans with friends, parties and birthdays
EDUCATION: classes, courses, exams and studies
TECHNOLOGY
  SUPPORT: a fault with a computer, an app or a password
  SCIENCE: scientific research and discoveries
LEISURE
  SPORT: matches, teams and training
  CULTURE: films, music, books and shows
NEWS: news of politics, government and elections
"""
