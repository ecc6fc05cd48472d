# The words that invoices print, by language and by role. To add a language, add its table.
#
# Write them in lower case, without accents. Spaces and punctuation inside a phrase are ignored, so
# "iva" also matches "I.V.A.". The longest phrase wins. Phrases that follow each other make one
# label with all their roles: "fecha de vencimiento" is date + due, "RFC receptor" is tax_id +
# customer, and "total IVA" is total + tax.

es:
  # Kinds of document
  invoice: >-
    factura, fra, fact, factura de credito, factura de venta, tique factura, ticket factura, minuta,
    cuenta de cobro, ingreso, comprobante fiscal digital, boleta de honorarios, recibo de honorarios,
    recibo por honorarios, liquidacion de servicios publicos, factura no afecta
  credit_note: >-
    nota de credito, nota credito, factura rectificativa, rectificativa, factura de abono,
    factura abono, nota de abono, abono, egreso
  # It may lower, raise or replace an invoice
  corrective: factura rectificativa, rectificativa
  # It is also a subscription, or a payment
  doubtful_title: abono
  debit_note: nota de debito, nota debito, nota de cargo
  receipt: >-
    recibo, ticket, tique, tiquet, tiquete, boleta, nota de venta, comprobante de pago,
    factura simplificada, factura simplif, fra simplificada, fra simplif, documento equivalente
  simplified: factura simplificada, factura simplif, fra simplificada, fra simplif
  estimate: presupuesto, cotizacion, proforma, factura proforma
  annex: >-
    albaran, remito, remision, guia de despacho, orden de trabajo, nota de entrega,
    extracto de cuenta, estado de cuenta, recordatorio de pago
  copy: duplicado, triplicado, cuadruplicado, copia, cedible
  # Numbers and dates
  number: n, no, nro, num, numero, n o
  own_number: folio, comp, comprobante, nrf, documento, doc, consecutivo, serie y folio, serie folio,
    numero de nota
  series: serie, prefijo
  point_of_sale: punto de venta, pto vta, pto de vta, pto venta, p v
  uuid: folio fiscal, uuid
  date: fecha, fec, fecha y hora
  issued: emision, emitida, emitido, expedicion, expedida, generacion, elaboracion
  due: >-
    vencimiento, vencimientos, vto, vtos, vcto, venc, vence, fecha limite, pagar antes, pague antes,
    pagar hasta, fecha de pago, fecha de cargo, fecha prevista de cargo, fecha de cobro, antes del, a mas tardar,
    cuando puedo pagar, hasta cuando puedo pagar, limite de pago, dia de pago, pago oportuno, se cargara
  day: dia
  reference: >-
    asoc, asociado, asociada, asociados, rectifica, rectificada, rectificado, relacionado, relacionados,
    anula, modifica, corrige, afecta, afectada, factura original, factura de origen, referencias,
    referencia, referenciada, referenciado, ref, sustituye, aplica a, factura anterior, ultima factura
  # What makes a number or a date someone else's
  other: >-
    pedido, orden, orden de compra, oc, cuenta, cta, contrato, poliza, expediente, cae, caea, cai, cesp,
    autorizacion, resolucion, res, certificado, certificacion, timbrado, csd, inicio, actividades,
    inicio de act, periodo, desde, hasta, vigencia, entrega, operacion, impresion, validacion, alta,
    nacimiento, caja, mesa, terminal, lote, llegada, entrada, salida, hoja, pagina, pag, proximo, proxima, codigo, cod,
    ingresos brutos, ing brutos, iibb, numeracion, rango, aprobacion, exterior, interior, ext, int, lectura, cufe
  # Parties
  issuer: >-
    emisor, proveedor, datos del vendedor, emitida por, emitido por, expedida por, expedido por,
    vendido por, arrendador, prestador, facturado por, debe a
  customer: >-
    cliente, receptor, destinatario, comprador, adquiriente, adquirente, senor, senores, senor es,
    senor a, sr, sres, sr es, sr a, facturar a, facturado a, factura a nombre de, factura para,
    vendido a, datos de facturacion, direccion de facturacion, titular del contrato, recibimos de,
    arrendatario,
    apellido y nombre
  greeting: hola
  attention: a la atencion, atn, attn
  from: de
  to: para, a
  payee: a nombre de, beneficiario, titular, a favor de
  ship_to: enviar a, entregar a, direccion de envio, direccion de entrega, datos de envio
  name: razon social, nombre, denominacion, empresa, apellido y nombre, apellidos
  tax_id: >-
    nif, cif, dni, nie, cuit, cuil, rfc, nit, rut, ruc, cc, cedula, nif iva, identificacion,
    registro federal de contribuyentes, numero de documento de identidad
  third_party: >-
    proveedor de certificacion, prov certif, proveedor autorizado, pac, certificador, certifico,
    proveedor tecnologico, software, fabricante, imprenta, impreso por, elaborado por, generado por,
    banco, transportista, vendedor, cajero, le atendio, atendido por, cadena original, sello
  registry: registro mercantil, reg merc, tomo, inscrita, domicilio social, responsable del tratamiento
  address: >-
    domicilio, direccion, calle, avda, avenida, av, plaza, paseo, carrera, cra, carretera, ctra,
    poligono, pol ind, col, colonia, cp, codigo postal, ciudad, comuna, localidad, provincia, piso,
    lugar de expedicion, expedido en, casa matriz, sucursal
  contact: tel, telf, tlf, tfno, telefono, fono, movil, celular, fax, correo, contacto
  remark: >-
    original, nombre comercial, nombre de fantasia, gracias, bienvenido, bienvenidos, responsable inscripto, responsable de iva,
    responsable monotributo, monotributo, condicion, condiciones, regimen, giro, forma de pago,
    metodo de pago, medio de pago, uso cfdi, uso del cfdi, cfdi, tipo, version, sii, arca,
    afip, observaciones, representacion, actividad economica, son pesos, importe con letra,
    valor en letras, timbre electronico, verifactu, qr tributario, espana, atencion al cliente,
    servicio al cliente, a consumidor final, copia para el cliente, estimado, estimada,
    estimados, atentamente
  filler: >-
    de, del, la, el, los, y, o, en, por, para el pago, datos, informacion, electronica, electronico,
    simplificada, simplif, ordinaria, fiscal, fiscales, interno, hora, digital, comercial, venta,
    de honorarios, por honorarios, no afecta o exenta, mipymes, fce, sobre, s, por internet,
    srl, eur, euros, pesos, mxn, ars, cop, clp
  # Amounts
  total: total, totales
  final: >-
    a pagar, a abonar, a cobrar, a percibir, a ingresar, liquido, general, neto a pagar, la suma de,
    a consignar, a transferir, a depositar, a cancelar, a recibir
  balance: saldo, pendiente, resta, restante
  amount: importe, monto, valor, vr, vlr, imp
  subtotal: subtotal, subtot, suma, bruto, parcial, honorarios
  base: >-
    base, base imponible, b imponible, base imp, bases, neto, gravado, gravada, gravable, afecto,
    sin iva, sin impuestos, antes de iva, antes de impuestos, imponible
  exempt: exento, exenta, no gravado, excluido
  tax: >-
    iva, igic, ipsi, igv, ieps, inc, impoconsumo, impuesto, impuestos, cuota, trasladado,
    trasladados, traslados, recargo de equivalencia, recargo equivalencia, rec equiv, rec eq,
    r equiv, re, iva inscripto, iva insc, alicuota
  included: incluido, incluidos, incl, contenido, incluye, con iva, c iva, con impuestos
  withholding: >-
    retencion, retenciones, retenido, retenidos, ret, irpf, isr, retefuente, rete fte, reteica,
    reteiva, rete, rte, rte fte, rete renta, retencion en la fuente
  discount: descuento, descuentos, dto, dcto, desc, bonificacion, bonif, pronto pago
  charge: >-
    gastos, suplidos, suplido, recargo, recargos, cargos,
    propina, iibb, percepcion, percepciones, perc, percep, per ret, iva rg, otros tributos, otros impuestos,
    impuestos internos, imp internos, impuesto adicional, impuestos locales, ish, hospedaje,
    impuesto especifico, ila, impuesto electrico, impuesto sobre la electricidad
  shipping: portes, envio, gastos de envio, flete, fletes, transporte, despacho, embalaje
  rounding: redondeo, ajuste al peso
  paid: >-
    pagado, cobrado, abonado, anticipo, anticipos, a cuenta, provision, provision de fondos, sena, efectivo,
    tarjeta, entregado, entrega, su pago, recibido, contado
  change: cambio, vuelto, devolucion, a devolver
  not_money: >-
    articulos, unidades, items, bultos, peso total, kilos, puntos, ahorro, anterior, presupuestado,
    capital, tipo de cambio, tasa de cambio, tc, cotizacion del dolar, lineas, sugerida
  previous: saldo anterior, deuda anterior, adeudo anterior
  carried: suma y sigue, suma anterior, van, vienen
  rate: tasa, alicuota, alic, tipo, porcentaje, tarifa
  currency: moneda, divisa, expresado, expresados
  exchange: tipo de cambio, tasa de cambio, tc, trm, cotizacion del dolar, equivalente, equivale
  # The headings of a table of items
  description: >-
    descripcion, concepto, conceptos, detalle, producto, productos, servicio, servicios, articulo,
    denominacion, glosa
  quantity: cantidad, cant, uds, ud, unidades, unid, horas, ctd, cdad
  price: precio, unitario, unit, p u, p unit, p unitario, pvp, tarifa, v unit
  code: codigo, cod, clave, ref, referencia, unidad, u medida, um, sku

en:
  invoice: invoice, inv, tax invoice, vat invoice, sales invoice, bill
  credit_note: credit note, credit memo, credit memorandum, credit invoice, refund receipt
  debit_note: debit note, debit memo
  receipt: receipt, rcpt, cash sale, cash sales, cash bill, vat receipt, sales receipt
  estimate: estimate, quote, quotation, pro forma, pro forma invoice
  annex: >-
    packing slip, packing list, delivery note, work order, timesheet, statement of account,
    account statement, remittance advice, payment reminder
  copy: duplicate, copy, customer copy, customer s copy
  number: "no, number, num, nr, id, #"
  own_number: document, doc, invoice ref, invoice reference, credit no, credit number
  date: date, dated
  issued: issue, issued, tax point, tax date, billing date, date paid
  due: >-
    due, pay by, payable by, due by, due on, no later than, not later than, on or before, pay before,
    collected on, debited on
  reference: >-
    original invoice, against, related, relates to, applies to, applied to, reference, ref,
    credit for, credited invoice, re invoice, previous bill, last bill, previous invoice, last invoice
  other: >-
    order, po, purchase order, account, acct, contract, policy, job, project, period, delivery,
    ship date, shipped, service date, supply, printed, next, expiry, valid, table, terminal, page,
    tracking, check in, check out, arrival, departure, company no, company number, registration, reg, sort code, routing, license, auth
  issuer: seller, supplier, vendor, issuer, bill from, sold by, issued by, service provider,
    trading name of
  customer: >-
    customer, client, buyer, bill to, billed to, invoice to, invoiced to, sold to, credit to,
    issued to, invoice for, job for, prepared for, billing address, invoice address, received from
  greeting: hello, hi
  attention: attn, attention, fao
  from: from
  to: to
  payee: payable to, remit to, pay to, account name, remit payment to
  ship_to: ship to, shipped to, deliver to, delivery address, shipping address, job site
  name: name, company
  tax_id: >-
    vat no, vat number, vat reg, vat registration, vat id, vat#, tax id, tax number, ein, fein,
    tin, federal id, fed id, taxpayer id, abn, gst no, gst id, gst reg, gstin
  third_party: bank, powered by, cashier, served by, salesperson, sales rep, attn, attention, fao
  registry: registered office, registered in, trading name of, company registration
  address: address, street, road, avenue, ave, suite, lane, drive, blvd, po box, united states, united kingdom
  contact: tel, phone, telephone, mobile, fax, email, web, website, contact
  remark: >-
    original, thank you, thanks, welcome, terms, notes, payment method, summary, status, overdue,
    customer service, customer care, customer support, dear, sincerely
  filler: >-
    of, the, for, this, your, our, to, at, on, details, information, sales, simplified, less, us,
    usd, gbp
  total: total, ttl
  final: grand, payable, to pay, pay this amount, rounded, nett, after rounding, after adj, gross total, total gross
  balance: balance, outstanding, remaining, owing
  amount: amount, amt, value, extended, ext, extension, line total
  subtotal: subtotal, sub, item total, item subtotal, items subtotal, goods, merchandise, gross
  base: >-
    net, taxable, excl, excluding, exclusive, ex vat, exc vat, before tax, before vat, pre tax,
    ex gst
  exempt: exempt, non taxable, zero rated
  tax: tax, taxes, vat, gst, sst, hst, pst, qst, sales tax
  included: incl, including, inclusive, included, includes, inc vat, inc gst, inc tax, with gst
  withholding: withholding, withheld, cis, retention, retainage
  discount: discount, discounts, disc, coupon, voucher, promotion, rebate
  charge: surcharge, fee, fees, tip, gratuity, service charge
  shipping: shipping, handling, hndling, hdlg, freight, frt, carriage, delivery, postage, p p, s h
  rounding: rounding, round, rnd, round off, adj
  paid: >-
    paid, payment, payments, deposit, prepaid, retainer, advance, credits, credit applied, cash,
    tendered, tender, card, visa, mastercard, received
  change: change
  not_money: >-
    qty, quantity, items, item s, weight, hours, points, saving, savings, saved, previous,
    reverse charge, suggested
  previous: previous balance, prior balance, past due, balance forward, balance brought forward
  carried: carried forward, brought forward, continued
  rate: rate
  currency: currency, amounts in, prices are in
  exchange: exchange rate, equivalent
  description: description, item, items, product, service, services, details, activity, particulars
  quantity: qty, quantity, hours, hrs, units
  price: price, rate, unit cost, cost, each, u p
  code: code, sku, part, uom

fr:
  invoice: facture
  credit_note: avoir, facture d avoir
  estimate: devis
  due: echeance
  other: commande, dossier, livraison
  issuer: fournisseur, emetteur
  payee: titulaire du compte
  tax_id: siret, siren, tva intracommunautaire
  registry: siege social
  address: rue
  filler: du, d
  final: a payer, ttc, net a payer
  amount: montant
  subtotal: sous total
  base: ht
  tax: tva
  discount: remise
  description: designation
  quantity: qte, quantite
  price: prix

de:
  invoice: rechnung, rechnungs
  credit_note: gutschrift
  number: nummer
  own_number: rechnungsnr, rechnungsnummer
  date: datum, rechnungsdatum
  due: fallig
  customer: kunde
  tax_id: ust idnr, ust id
  total: gesamt, summe, gesamtbetrag, rechnungsbetrag, gesamtsumme
  amount: betrag
  subtotal: zwischensumme
  base: netto, nettobetrag
  tax: mwst, ust, umsatzsteuer
  description: beschreibung, bezeichnung
  quantity: menge
  price: preis, einzelpreis

it:
  invoice: fattura
  date: data
  due: scadenza
  tax_id: partita iva, p iva
  total: totale
  base: imponibile
  description: descrizione
  quantity: quantita
  price: prezzo

pt:
  invoice: fatura
  due: vencimento

ca:
  due: venciment
  base: base imposable
  description: descripcio, concepte
  quantity: quantitat
  price: preu

nl:
  invoice: factuur
  credit_note: creditnota, creditfactuur
  own_number: factuurnummer
  date: factuurdatum
  due: vervaldatum
  tax_id: btw nummer
  total: totaal
  subtotal: subtotaal
  tax: btw
  description: omschrijving
  quantity: aantal
  price: prijs
