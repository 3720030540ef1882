# What the words of a header mean. Letter case, accents and the gaps between words do not matter.

# Words for what a column holds. Most keys are properties of the core vocabulary.
concepts:
  name: name, names, nm, nom, nombre, nome, naam, nazwa, navn, namn, nimi, isim, název, nume, nama, όνομα, الاسم, 이름, bezeichnung, libellé, designation,
    название, наименование, 名称, 名前, 品名
  fullName: full name, name full, complete name, display name, nom complet, nombre completo, nome completo,
    vollständiger name, volledige naam, fulde navn, fullt navn, fullständigt namn, ad soyad, adı soyadı, nama lengkap, họ và tên, họ tên, фио, полное имя, 성명, 姓名, 氏名
  givenName: first name, name first, firstnm, fname, frst name, given name, given names, name given, forename,
    forenames, christian name, vorname, vornamen, vorna, rufname, prénom, prénoms, primer nombre, nombres,
    nombre de pila, primeiro nome, nome próprio, voornaam, voornamen, voorletters, roepnaam, imię, imiona, fornavn, förnamn,
    etunimi, jméno, keresztnév, prenume, имя, 名字
  middleName: middle name, mid name, middle names, name middle, mname, middle initial, second name, zweiter vorname,
    segundo nombre, deuxième prénom, drugie imię, mellemnavn, mellomnavn, patronymic, отчество
  familyName: last name, name last, lastnm, lname, surname, surnames, family name, name family, nachname, nachn,
    familienname, zuname, nom de famille, apellido, apellidos, primer apellido, apellido paterno, sobrenome, apelido, último nome, cognome,
    achternaam, familienaam, nazwisko, efternavn, etternavn, efternamn, sukunimi, soyad, soyadı, soyisim,
    příjmení, vezetéknév, επώνυμο, прізвище, фамилия, 姓氏, 苗字
  secondSurname: second surname, second last name, segundo apellido, apellido materno, apellido 2
  surnamePrefix: surname prefix, tussenvoegsel, tussenvoegsels, voorvoegsel
  nameSuffix: name suffix, suffix, generation
  honorific: honorific, salutation, name prefix, name title, anrede, anred, civilité, tratamiento, aanhef, 敬称
  alias: alias, aliases, aka, also known as, other name, other names, alternate name, alternative name, alt name,
    former name, previous name, native name, local name, secondary name, trading name, trade name, trading as,
    dba, doing business as, short name, 别名
  gender: gender, sex, geschlecht, gesch, sexe, sexo, género, sesso, geslacht, płeć, køn, kjønn, kön, sukupuoli,
    пол, 性别, 性別
  birthDate: birth, born, dob, bday, bdate, birthday, birthdt, geburt, geburts, geburtstag, geboren, geb, gbdat,
    naissance, né le, nacimiento, nac, nascimento, nasc, nascita, geboorte, urodzenia, fødsels, født, födelse,
    född, syntymäaika, рождения, 出生, 生日, 生年月日, 誕生日
  birthPlace: birthplace, place of birth, pob, geburtsort, gbort, lieu de naissance, lugar de nacimiento,
    naturalidade, local de nascimento, luogo di nascita, luogo nascita, geboorteplaats, miejsce urodzenia,
    fødested, födelseort, место рождения, 出生地
  nationality: nationality, citizenship, country of citizenship, staatsangehörigkeit, nationalität, natio,
    nationalité, nacionalidad, nacionalidade, nazionalità, cittadinanza, nationaliteit, obywatelstwo,
    гражданство, 国籍
  email: email, emails, mail, eml, smtp, courriel, mél, correo, correo electrónico, correio eletrónico,
    posta elettronica, epost, sähköposti, почта, электронная почта, эл почта, 邮箱, 电子邮件, 电子邮箱, メール
  phone: phone, phones, telephone, tel, telf, tlf, ph, phn, mobile, mob, cell, cellphone, cellular, landline,
    msisdn, whatsapp, contact number, contact no, telefon, rufnummer, handy, mobil, portable, teléfono, móvil,
    celular, telefone, telemóvel, fone, cellulare, telefoon, mobiel, telefonu, komórka, puhelin, телефон,
    телефона, тел, мобильный, 电话, 手机, 電話, 携帯
  fax: fax, telefax, telfx, facsimile, faks, факс, 传真
  url: url, uri, website, web site, web, homepage, webpage, www, domain, webseite, site web, sitio web,
    página web, sito web, strona www, hjemmeside, hemsida, сайт, 网址, 网站, ホームページ
  address: address, addresses, addr, adr, adresse, anschrift, dirección, domicilio, endereço, morada, indirizzo,
    adres, adress, osoite, адрес, 地址, 住所
  street: street, address line, addr line, line 1, address 1, addr 1, thoroughfare, road, straße, str, stras,
    rue, voie, calle, rua, logradouro, straat, ulica, gade, vej, gate, gata, gatuadress, katuosoite, улица, 街道
  addressLine2: address line 2, addr line 2, line 2, address 2, addr 2, street 2, street address 2, adresse 2,
    adresszusatz, complément, complemento
  houseNumber: house number, house no, house num, street number, street no, street num, building number,
    hausnummer, hausnr, hsnm, numéro de rue, numéro de voie, civico, huisnummer, huisnr, nr domu, numer domu,
    husnummer, husnr, дом
  city: city, town, locality, suburb, municipality, stadt, ort, wohnort, ville, commune, localité, ciudad,
    localidad, población, municipio, cidade, localidade, città, comune, località, stad, woonplaats, plaats,
    miasto, miejscowość, poststed, postort, kaupunki, şehir, město, város, oraș, thành phố, πόλη, місто, المدينة,
    도시, город, 城市, 市区町村
  region: state, region, province, county, prefecture, canton, bundesland, regio, département, provincia, estado,
    regione, provincie, województwo, fylke, län, область, регион, 省份, 都道府県
  postcode: postcode, postal code, postal cd, post cd, pcode, zip, zipcode, pincode, eircode, plz, pstlz,
    postleitzahl, code postal, código postal, cod postal, cep, codice postale, kod pocztowy, postnummer, postnr,
    postinumero, индекс, почтовый индекс, 邮编, 邮政编码, 郵便番号
  country: country, ctry, cntry, nation, land, pays, país, paese, nazione, kraj, maa, страна, 国家
  latitude: latitude, lat, breitengrad, latitud, latitudine, широта, 纬度, 緯度
  longitude: longitude, lon, lng, längengrad, longitud, longitudine, долгота, 经度, 経度
  coordinates: coordinates, coords, geolocation, lat lon, lat lng, lat long, gps, koordinaten, coordonnées,
    coordenadas, координаты
  nationalId: national id, national identity, national insurance, ssn, social security, soc sec, nino, dni, cpf,
    bsn, pesel, personnummer, fødselsnummer, cpr, codice fiscale, sozialversicherungsnummer, снилс, 身份证
  passportNumber: passport, reisepass, passnummer, passeport, pasaporte, passaporte, passaporto, paspoort,
    paszport, паспорт, 护照
  drivingLicence: driving licence, driving license, drivers license, drivers licence, driver license,
    driver s license, führerschein, permis de conduire, rijbewijs
  taxId: tax id, tax number, tax no, vat id, vat number, vat no, tin, ein, steuernummer, steuer id, ust id,
    ust idnr, stceg, numéro tva, nif, cif, cnpj, partita iva, btw nummer, nip, инн, 税号
  employer: employer, workplace, arbeitgeber, employeur, empleador, empregador, datore di lavoro, werkgever,
    pracodawca, работодатель, 勤務先, 工作单位
  occupation: occupation, job, job title, profession, beruf, métier, profesión, ocupación, cargo, profissão,
    professione, beroep, functie, zawód, stanowisko, yrke, профессия, должность, 职业, 职位, 職業, 役職
  legalForm: legal form, rechtsform, forme juridique, forma jurídica, forma giuridica, rechtsvorm, forma prawna
  registrationNumber: registration number, registration no, reg no, reg number, crn, handelsregister, hrb, siren,
    siret, kvk, krs, cvr, orgnr, organisationsnummer, organisasjonsnummer, огрн, 法人番号
  lei: lei, legal entity identifier
  industry: industry, sector, branche, secteur, industria, setor, settore, branża, bransch, отрасль, 行业, 業種
  brand: brand, manufacturer, maker, marke, hersteller, marque, fabricant, marca, fabricante, produttore, merk,
    marka, producent, бренд, производитель, 品牌, メーカー
  model: model, mpn, part number, part no, modell, modèle, modelo, modello, модель, 型号, 型番
  sku: sku, stock code, matnr, артикул
  gtin: gtin, ean, upc, barcode, штрихкод, 条码
  category: category, kategorie, catégorie, categoría, kategoria, kategori, категория, 类别, 分类, カテゴリ
  colour: colour, color, farbe, couleur, colore, kleur, kolor, farve, färg, farge, väri, цвет, 颜色
  size: size, größe, groesse, taille, talla, tamanho, taglia, maat, rozmiar, størrelse, storlek, размер, 尺码
  price: price, msrp, preis, prix, precio, preço, prezzo, prijs, cena, pris, hinta, цена, 价格, 価格
  description: description, desc, descr, abstract, beschreibung, descripción, descrição, descrizione,
    omschrijving, beschrijving, opis, beskrivelse, beskrivning, описание, 描述, 説明
  title: title, titel, titre, título, titolo, tytuł, заголовок, 标题, タイトル
  authors: author, authors, autor, autoren, auteur, auteurs, autores, autore, autori, författare, автор, авторы,
    作者, 著者
  publisher: publisher, journal, venue, conference, verlag, éditeur, editorial, editora, editore, uitgever,
    wydawca, издательство, 出版社
  published: published, publication date, publication year, pub date, pub year, erscheinungsjahr
  doi: doi
  isbn: isbn
  date: date, dt, datetime, timestamp, datum, dato, fecha, data, дата, 日期, 日付
  year: year, yr, yyyy, jahr, année, año, ano, anno, jaar, rok, год
  month: month, mm, monat, mois, mes, mese, maand, miesiąc, месяц
  day: day, dd, jour, día, giorno, dag, dzień, день
  balance: balance, saldo, solde, kontostand, остаток, 余额, 残高
  amount: amount, amt, total, betrag, summe, netwr, montant, importe, monto, valor, importo,
    bedrag, kwota, beløb, belopp, сумма, 金额, 金額
  currency: currency, ccy, währung, waers, devise, moneda, moeda, valuta, waluta, валюта, 货币, 通貨
  status: status, statut, stato, статус, 状态
  updated: updated, update, modified, changed, last updated, last update, last modified, last changed, mtime,
    geändert, änderungs, aedat, modifié, modification, mise à jour, actualizado, actualización, modificado,
    atualizado, atualização, aggiornato, gewijzigd, обновлено, 更新

# Words with those meanings only where the header says nothing else.
alone:
  givenName: first, given, fn, 名
  middleName: middle, mi
  familyName: last, family, ln, 姓
  honorific: prefix
  street: via
  houseNumber: house, número, nr, no, number, num
  city: by, 市
  region: st, uf, 省
  postcode: cp, cap, postal
  country: 国
  longitude: long
  taxId: vat
  occupation: position, role
  brand: make
  name: subject, label
  year: 年
  month: 月
  day: tag, 日

# Words for whom or what a column, or a whole source, is about.
subjects:
  Person: person, persons, people, individual, employee, emp, staff, patient, student, user, usr, member, voter,
    donor, guest, candidate, applicant, subscriber, resident, personen, mitarbeiter, mitglied, pernr, personne,
    salarié, persona, empleado, pessoa, funcionário, dipendente, persoon, medewerker, lid, leden, osoba, pracownik,
    сотрудник, 员工, 会员, 用户, 社員, 会員
  Contact: contact, kontakt, contacto, contato, contatto, контакт, 联系
  Customer: customer, cust, cus, cst, client, buyer, party, lead, kunde, kunden, kd, kunnr, debitor, cliente,
    klant, klanten, klient, klienta, klienci, kund, kunder, asiakas, клиент, клиента, клиенты, 客户, 顧客
  Supplier: supplier, vendor, seller, provider, merchant, lieferant, lieferanten, kreditor, lifnr, fournisseur,
    proveedor, fornecedor, fornitore, leverancier, dostawca, поставщик, 供应商
  Organization: company, companies, organization, organisation, org, business, firm, institution, affiliation,
    corporation, firma, firmen, unternehmen, unternehmens, société, entreprise, raison sociale, empresa,
    compañía, razón social, razão social, azienda, ragione sociale, bedrijf, bedrijfs, firmy, virksomhed,
    företag, företags, yritys, компания, компании, организация, 公司, 企业, 会社, 企業
  Site: site, branch, store, shop, facility, school, hospital, clinic, restaurant, hotel, agency, charity, filiale
  Place: place, location, building, property, station, airport, standort, lieu, lugar, luogo, locatie
  Product: product, prod, item, goods, catalog, catalogue, produkt, artikel, produit, producto, artículo, produto,
    prodotto, articolo, товар, товара, 产品, 商品
  Document: document, paper, book, publication, article, buch, livre, libro, livro, boek, книга
  Transaction: order line, order item, order detail, invoice line, invoice item, line item,
    order, invoice, inv, ticket, transaction, txn, trans, payment, booking, reservation, shipment,
    purchase, sale, claim, case, event, visit, receipt, refund, contract, policy, subscription, loan, bestellung,
    bestellungen, bestell, auftrag, auftrags, aufträge, rechnung, rechnungs, rechnungen, zahlung, vbeln, belnr,
    commande, facture, paiement, pedido, factura, fatura, pago, pagamento, ordine, ordini, fattura, fatture,
    bestelling, factuur, facturen, zamówienie, zamówienia, faktura, faktury, ordre, заказ, заказа, заказы, 订单,
    发票, 注文, 請求書
  Account: account, acct, acc, konto, konten, compte, cuenta, conta, conto, rekening, счёт, 账户, 口座

qualifiers:
  # Someone or something other than the row's own entity.
  manager: manager, mgr, supervisor, boss, reports to, vorgesetzter, responsable, jefe, gerente, руководитель
  parent: parent, mutter, padre, moeder
  other: spouse, partner, wife, husband, mother, father, maiden, child, guardian, kin, emergency, director, ceo,
    president, principal, officer, secretary, owner, holder, agent, rep, representative, assistant, assignee,
    assigned, referrer, referred, referral, created by, updated by, modified by, approved by, doctor, physician,
    nok, gp, carer, caregiver, landlord, solicitor, lawyer, attorney, accountant, guarantor, witness, founder,
    chairman, cfo, cto, shareholder, trustee, signatory,
    teacher, beneficiary, recipient, sender, requester, reporter, contact person, salesperson, bank, department,
    dept, team, household, origin, destination, issuing, issuer, ehepartner, ansprechpartner, geschäftsführer,
    inhaber, notfall, conjoint, directeur, gérant, urgence, cónyuge, emergencia, madre, coniuge, referente,
    contactpersoon, artist, composer, performer, actor, creator, editor, директор, 联系人, 担当者, 配偶
  # A fact about a value, and not the value.
  about: type, kind, class, flag, verified, valid, validated, confirmed, opt, optin, optout, consent, allowed,
    count, number of, num of, no of, language, lang, locale,
    length, score, source, format, preference, pref, ext, extension, area, dial, is, has, hash, expiry,
    expires, expiration, issued, since, until, created, creation, joined, hired, hire, start, end, signup,
    registered, login, death, died, image, photo, logo, avatar, thumbnail, file, ip, mac, host, user name, nick,
    nickname, marital, note, notes, comment, comments, typ, art, tipo, erstellt, erdat, тип, 类型
  # Says which of the entity's own values it is, or nothing at all.
  neutral: primary, main, home, work, office, personal, private, billing, bill, shipping, ship, delivery, mailing,
    physical, sales, res, residential, residence, current, default, preferred, legal, official, other, alt, alternate,
    secondary, day time, evening, full, value, text, txt, info, details, attributes, properties, fields, profile,
    geo, iso, unit, list, retail, net, gross, grand,
    the, of, and, at, on, to, de, du, la, le, del, da, do, di, van, und, et, y, e, i, c, s,
    privat, liefer, facturation, livraison, 的
  # Says that an id is that of the row itself.
  itself: record, rec, entity, object, unique, external, internal, master, crm, erp, sys, system
  id: id, ids, identifier, uuid, guid, uid, pk, identifiant, identificador, kennung, идентификатор, ид
  code: code, cd, key, ref, reference, number, num, no, nr, nbr, nummer, numéro, numer, código, cod, codice, kod,
    код, номер, 编号, 号码, 号, 番号, コード
  index: index, idx, unnamed, row, rownum, rowid, seq, lfd

# Abbreviations that say both whose a column is and that it is their number.
numbered: kunnr, lifnr, pernr, vbeln, belnr
