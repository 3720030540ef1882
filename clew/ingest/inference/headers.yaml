# What the words of a header mean. Letter case, accents and the gaps between words do not matter.

# Words for what a column holds. Most keys are properties of the core vocabulary.
concepts:
  name: name, names, nm, nom, nombre, nome, naam, nazwa, navn, namn, nimi, isim, název, nume, nama, όνομα, الاسم,
    이름, bezeichnung, libellé, designation, название, наименование, 名称, 名前, 品名, adı, ismi, ονομασία, שם, नाम, 명칭, 명,
    名
  fullName: full name, name full, complete name, display name, nom complet, nombre completo, nome completo,
    vollständiger name, volledige naam, fulde navn, fullt navn, fullständigt namn, ad soyad, adı soyadı,
    nama lengkap, họ và tên, họ tên, фио, полное имя, 성명, 姓名, 氏名, ονοματεπώνυμο, πλήρες όνομα, الاسم الكامل,
    الاسم بالكامل, الاسم الثلاثي, שם מלא, पूरा नाम, tam ad, tam adı, isim soyisim, 全名, お名前
  givenName: first name, name first, firstnm, fname, frst name, given name, given names, name given, forename,
    forenames, christian name, vorname, vornamen, vorna, rufname, prénom, prénoms, primer nombre, nombres,
    nombre de pila, primeiro nome, nome próprio, voornaam, voornamen, voorletters, roepnaam, imię, imiona, fornavn,
    förnamn, etunimi, jméno, keresztnév, prenume, имя, 名字, μικρό όνομα, الاسم الأول, الاسم الشخصي, שם פרטי,
    पहला नाम, प्रथम नाम, ön ad, 下の名前
  middleName: middle name, mid name, middle names, name middle, mname, middle initial, second name, zweiter vorname,
    segundo nombre, deuxième prénom, drugie imię, mellemnavn, mellomnavn, patronymic, отчество, πατρώνυμο,
    όνομα πατρός, الاسم الأوسط, اسم الأب, שם אמצעי, मध्य नाम, ikinci ad, ミドルネーム
  familyName: last name, name last, lastnm, lname, surname, surnames, family name, name family, nachname, nachn,
    familienname, zuname, nom de famille, apellido, apellidos, primer apellido, apellido paterno, sobrenome,
    apelido, último nome, cognome, achternaam, familienaam, nazwisko, efternavn, etternavn, efternamn, sukunimi,
    soyad, soyadı, soyisim, příjmení, vezetéknév, επώνυμο, прізвище, фамилия, 姓氏, 苗字, επίθετο, اسم العائلة,
    الاسم الأخير, الاسم العائلي, اللقب, שם משפחה, उपनाम, अंतिम नाम, कुलनाम, सरनेम, 성씨
  secondSurname: second surname, second last name, segundo apellido, apellido materno, apellido 2
  surnamePrefix: surname prefix, tussenvoegsel, tussenvoegsels, voorvoegsel
  nameSuffix: name suffix, suffix, generation
  honorific: honorific, salutation, name prefix, name title, anrede, anred, civilité, tratamiento, aanhef, 敬称
  alias: alias, aliases, aka, also known as, other name, other names, alternate name, alternative name, alt name,
    former name, previous name, native name, local name, secondary name, trading name, trade name, trading as, dba,
    doing business as, short name, 别名, フリガナ, ふりがな, 별명, 曾用名
  gender: gender, sex, geschlecht, gesch, sexe, sexo, género, sesso, geslacht, płeć, køn, kjønn, kön, sukupuoli,
    пол, 性别, 性別, φύλο, الجنس, מין, מגדר, लिंग, cinsiyet, cinsiyeti, 성별
  birthDate: birth, born, dob, bday, bdate, birthday, birthdt, geburt, geburts, geburtstag, geboren, geb, gbdat,
    naissance, né le, nacimiento, nac, nascimento, nasc, nascita, geboorte, urodzenia, fødsels, født, födelse, född,
    syntymäaika, рождения, 出生, 生日, 生年月日, 誕生日, γέννησης, γέννηση, الميلاد, الولادة, לידה, הלידה, जन्म, जन्मतिथि,
    जन्मदिन, doğum, 생년월일, 생일, 출생, 出生年月日, 出生年月
  birthPlace: birthplace, place of birth, pob, geburtsort, gbort, lieu de naissance, lugar de nacimiento,
    naturalidade, local de nascimento, luogo di nascita, luogo nascita, geboorteplaats, miejsce urodzenia, fødested,
    födelseort, место рождения, 出生地, τόπος γέννησης, مكان الميلاد, محل الميلاد, מקום לידה, जन्म स्थान, doğum yeri,
    출생지
  nationality: nationality, citizenship, country of citizenship, staatsangehörigkeit, nationalität, natio,
    nationalité, nacionalidad, nacionalidade, nazionalità, cittadinanza, nationaliteit, obywatelstwo, гражданство,
    国籍, υπηκοότητα, ιθαγένεια, الجنسية, אזרחות, राष्ट्रीयता, uyruk, uyruğu, 국적
  email: email, emails, mail, eml, smtp, courriel, mél, correo, correo electrónico, correio eletrónico,
    posta elettronica, epost, sähköposti, почта, электронная почта, эл почта, 邮箱, 电子邮件, 电子邮箱, メール,
    ηλεκτρονικό ταχυδρομείο, البريد الإلكتروني, إيميل, דוא ל, דואל, דואר אלקטרוני, אימייל, מייל, ईमेल, eposta, 이메일,
    메일, 전자우편, 電子メール, 電子郵件, 郵箱, 邮件, 信箱
  phone: phone, phones, telephone, tel, telf, tlf, ph, phn, mobile, mob, cell, cellphone, cellular, landline,
    msisdn, whatsapp, contact number, contact no, telefon, rufnummer, handy, mobil, portable, teléfono, móvil,
    celular, telefone, telemóvel, fone, cellulare, telefoon, mobiel, telefonu, komórka, puhelin, телефон, телефона,
    тел, мобильный, 电话, 手机, 電話, 携帯, τηλέφωνο, τηλεφώνου, τηλ, κινητό, الهاتف, الجوال, المحمول, موبايل, تليفون,
    טלפון, נייד, फोन, मोबाइल, दूरभाष, cep telefonu, cep tel, gsm, 전화, 휴대폰, 휴대전화, 핸드폰, 연락처, 手機, 联系方式
  fax: fax, telefax, telfx, facsimile, faks, факс, 传真, φαξ, فاكس, פקס, फैक्स, 팩스, 傳真, ファックス
  url: url, uri, website, web site, web, homepage, webpage, www, domain, webseite, site web, sitio web, página web,
    sito web, strona www, hjemmeside, hemsida, сайт, 网址, 网站, ホームページ, ιστοσελίδα, ιστότοπος, الموقع الإلكتروني,
    אתר אינטרנט, वेबसाइट, web sitesi, 웹사이트, 홈페이지, 網址, 網站, ウェブサイト
  address: address, addresses, addr, adr, adresse, anschrift, dirección, domicilio, endereço, morada, indirizzo,
    adres, adress, osoite, адрес, 地址, 住所, διεύθυνση, العنوان, כתובת, पता, adresi, 주소, 소재지, 住址, 所在地, アドレス
  street: street, address line, addr line, line 1, address 1, addr 1, thoroughfare, road, straße, str, stras, rue,
    voie, calle, rua, logradouro, straat, ulica, gade, vej, gate, gata, gatuadress, katuosoite, улица, 街道, οδός,
    الشارع, רחוב, सड़क, गली, sokak, cadde, 도로명, 番地
  addressLine2: address line 2, addr line 2, line 2, address 2, addr 2, street 2, street address 2, adresse 2,
    adresszusatz, complément, complemento
  houseNumber: house number, house no, house num, street number, street no, street num, building number, hausnummer,
    hausnr, hsnm, numéro de rue, numéro de voie, civico, huisnummer, huisnr, nr domu, numer domu, husnummer, husnr,
    дом, رقم المنزل, מספר בית, मकान नंबर, kapı no, 门牌
  city: city, town, locality, suburb, municipality, stadt, ort, wohnort, ville, commune, localité, ciudad,
    localidad, población, municipio, cidade, localidade, città, comune, località, stad, woonplaats, plaats, miasto,
    miejscowość, poststed, postort, kaupunki, şehir, město, város, oraș, thành phố, πόλη, місто, المدينة, 도시, город,
    城市, 市区町村, עיר, ישוב, יישוב, शहर, नगर, ilçe, 시군구, 市町村, 都市
  region: state, region, province, county, prefecture, canton, bundesland, regio, département, provincia, estado,
    regione, provincie, województwo, fylke, län, область, регион, 省份, 都道府県, νομός, περιφέρεια, المحافظة, المنطقة,
    الولاية, מחוז, राज्य, 시도
  postcode: postcode, postal code, postal cd, post cd, pcode, zip, zipcode, pincode, eircode, plz, pstlz,
    postleitzahl, code postal, código postal, cod postal, cep, codice postale, kod pocztowy, postnummer, postnr,
    postinumero, индекс, почтовый индекс, 邮编, 邮政编码, 郵便番号, ταχυδρομικός κώδικας, ταχ κώδικας, τκ, الرمز البريدي,
    الرقم البريدي, מיקוד, पिन कोड, डाक कोड, posta kodu, 우편번호, 郵遞區號, 郵編
  country: country, ctry, cntry, nation, land, pays, país, paese, nazione, kraj, maa, страна, 国家, χώρα, الدولة,
    البلد, מדינה, ארץ, देश, ülke, 국가, 國家
  latitude: latitude, lat, breitengrad, latitud, latitudine, широта, 纬度, 緯度, γεωγραφικό πλάτος, خط العرض, קו רוחב,
    अक्षांश, enlem, 위도
  longitude: longitude, lon, lng, längengrad, longitud, longitudine, долгота, 经度, 経度, γεωγραφικό μήκος, خط الطول,
    קו אורך, देशांतर, boylam, 경도
  coordinates: coordinates, coords, geolocation, lat lon, lat lng, lat long, gps, koordinaten, coordonnées,
    coordenadas, координаты
  nationalId: national id, national identity, national insurance, ssn, social security, soc sec, nino, dni, cpf,
    bsn, pesel, personnummer, fødselsnummer, cpr, codice fiscale, sozialversicherungsnummer, снилс, 身份证, αμκα,
    رقم الهوية, الرقم القومي, الرقم الوطني, תעודת זהות, מספר זהות, ת ז, आधार, tc kimlik, tckn, 주민등록번호, 身分證, マイナンバー
  passportNumber: passport, reisepass, passnummer, passeport, pasaporte, passaporte, passaporto, paspoort, paszport,
    паспорт, 护照, διαβατήριο, διαβατηρίου, جواز السفر, דרכון, पासपोर्ट, pasaport, 여권, 護照, パスポート
  drivingLicence: driving licence, driving license, drivers license, drivers licence, driver license,
    driver s license, führerschein, permis de conduire, rijbewijs
  taxId: tax id, tax number, tax no, vat id, vat number, vat no, tin, ein, steuernummer, steuer id, ust id,
    ust idnr, stceg, numéro tva, nif, cif, cnpj, partita iva, btw nummer, nip, инн, 税号, αφμ, الرقم الضريبي,
    עוסק מורשה, vergi no, vergi numarası, vkn, 사업자등록번호, 사업자번호
  employer: employer, workplace, arbeitgeber, employeur, empleador, empregador, datore di lavoro, werkgever,
    pracodawca, работодатель, 勤務先, 工作单位, εργοδότης, جهة العمل, מעסיק, नियोक्ता, işveren, 직장
  occupation: occupation, job, job title, profession, beruf, métier, profesión, ocupación, cargo, profissão,
    professione, beroep, functie, zawód, stanowisko, yrke, профессия, должность, 职业, 职位, 職業, 役職, επάγγελμα, المهنة,
    الوظيفة, מקצוע, תפקיד, व्यवसाय, पेशा, meslek, 직업, 직책
  legalForm: legal form, rechtsform, forme juridique, forma jurídica, forma giuridica, rechtsvorm, forma prawna
  registrationNumber: registration number, registration no, reg no, reg number, crn, handelsregister, hrb, siren,
    siret, kvk, krs, cvr, orgnr, organisationsnummer, organisasjonsnummer, огрн, 法人番号, γεμη, السجل التجاري, ח פ,
    ticaret sicil, mersis, 법인등록번호, 统一社会信用代码, 統一編號
  lei: lei, legal entity identifier
  industry: industry, sector, branche, secteur, industria, setor, settore, branża, bransch, отрасль, 行业, 業種, κλάδος,
    القطاع, ענף, उद्योग, sektör, 업종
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
  date: date, dt, datetime, timestamp, datum, dato, fecha, data, дата, 日期, 日付, ημερομηνία, ημ νία, تاريخ, תאריך,
    तिथि, तारीख, दिनांक, tarih, tarihi, 날짜, 일자
  year: year, yr, yyyy, jahr, année, año, ano, anno, jaar, rok, год, έτος, السنة, שנה, שנת, वर्ष, साल, yıl, yılı,
    vuosi, 연도, 년도, 年份
  month: month, mm, monat, mois, mes, mese, maand, miesiąc, месяц, μήνας, الشهر, חודש, महीना, माह, måned, månad,
    kuukausi, 月份
  day: day, dd, jour, día, giorno, dag, dzień, день, ημέρα, اليوم, יום, दिन, günü, päivä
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
  givenName: first, given, fn
  middleName: middle, mi
  familyName: last, family, ln, 姓, 성
  honorific: prefix
  street: via
  houseNumber: house, número, nr, no, number, num
  city: by, 市
  region: st, uf, 省, il
  postcode: cp, cap, postal
  country: 国
  longitude: long
  taxId: vat
  occupation: position, role
  brand: make
  name: subject, label, ad
  year: 年, 년
  month: 月, 월
  day: tag, 日, 일

# Words for whom or what a column, or a whole source, is about.
subjects:
  Person: person, persons, people, individual, employee, emp, staff, patient, student, user, usr, member, voter,
    donor, guest, candidate, applicant, subscriber, resident, personen, mitarbeiter, mitglied, pernr, personne,
    salarié, persona, empleado, pessoa, funcionário, dipendente, persoon, medewerker, lid, leden, osoba, pracownik,
    сотрудник, 员工, 会员, 用户, 社員, 会員, υπάλληλος, الموظف, עובד, कर्मचारी, çalışan, üye, 직원, 회원, 사용자
  Contact: contact, kontakt, contacto, contato, contatto, контакт, 联系
  Customer: customer, cust, cus, cst, client, buyer, party, lead, kunde, kunden, kd, kunnr, debitor, cliente, klant,
    klanten, klient, klienta, klienci, kund, kunder, asiakas, клиент, клиента, клиенты, 客户, 顧客, πελάτης, πελάτη,
    πελάτες, العميل, العملاء, לקוח, הלקוח, לקוחות, ग्राहक, müşteri, müşteriler, 고객, 客戶
  Supplier: supplier, vendor, seller, provider, merchant, lieferant, lieferanten, kreditor, lifnr, fournisseur,
    proveedor, fornecedor, fornitore, leverancier, dostawca, поставщик, 供应商, προμηθευτής, προμηθευτή, المورد, ספק,
    आपूर्तिकर्ता, tedarikçi, 공급업체, 거래처, 取引先, 仕入先
  Organization: company, companies, organization, organisation, org, business, firm, institution, affiliation,
    corporation, firma, firmen, unternehmen, unternehmens, société, entreprise, raison sociale, empresa, compañía,
    razón social, razão social, azienda, ragione sociale, bedrijf, bedrijfs, firmy, virksomhed, företag, företags,
    yritys, компания, компании, организация, 公司, 企业, 会社, 企業, εταιρεία, εταιρείας, επωνυμία, επιχείρηση, الشركة,
    المؤسسة, المنشأة, חברה, החברה, ארגון, עסק, העסק, कंपनी, संगठन, संस्था, şirket, ticaret unvanı, firma unvanı,
    kurum, 회사, 기업, 업체, 상호, 법인, 法人, 商号, 社名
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
    chairman, cfo, cto, shareholder, trustee, signatory, teacher, beneficiary, recipient, sender, requester,
    reporter, contact person, salesperson, bank, department, dept, team, household, origin, destination, issuing,
    issuer, ehepartner, ansprechpartner, geschäftsführer, inhaber, notfall, conjoint, directeur, gérant, urgence,
    cónyuge, emergencia, madre, coniuge, referente, contactpersoon, artist, composer, performer, actor, creator,
    editor, директор, 联系人, 担当者, 配偶, σύζυγος, συζύγου, الزوج, الزوجة, الأم, المدير, الطوارئ, מנהל, חירום, पिता, माता,
    पति, पत्नी, baba, yetkili, 배우자, 보호자, 담당자, 대표, 代表, 法定代表人, 紧急, 緊急
  # A fact about a value, and not the value.
  about: type, kind, class, flag, verified, valid, validated, confirmed, opt, optin, optout, consent, allowed,
    count, number of, num of, no of, language, lang, locale,
    length, score, source, format, preference, pref, ext, extension, area, dial, is, has, hash, expiry,
    expires, expiration, issued, since, until, created, creation, joined, hired, hire, start, end, signup,
    registered, login, death, died, image, photo, logo, avatar, thumbnail, file, ip, mac, host, user name, nick,
    nickname, marital, note, notes, comment, comments, typ, art, tipo, erstellt, erdat, тип, 类型,
    用户名, ユーザー名
  # Says which of the entity's own values it is, or nothing at all.
  neutral: primary, main, home, work, office, personal, private, billing, bill, shipping, ship, delivery, mailing,
    physical, sales, res, residential, residence, current, default, preferred, legal, official, other, alt,
    alternate, secondary, day time, evening, full, value, text, txt, info, details, attributes, properties, fields,
    profile, geo, iso, unit, list, retail, net, gross, grand, the, of, and, at, on, to, de, du, la, le, del, da, do,
    di, van, und, et, y, e, i, c, s, privat, liefer, facturation, livraison, 的, का, की, के
  # Says that an id is that of the row itself.
  itself: record, rec, entity, object, unique, external, internal, master, crm, erp, sys, system
  id: id, ids, identifier, uuid, guid, uid, pk, identifiant, identificador, kennung, идентификатор, ид, المعرف,
    מזהה, आईडी, 아이디
  code: code, cd, key, ref, reference, number, num, no, nr, nbr, nummer, numéro, numer, código, cod, codice, kod,
    код, номер, 编号, 号码, 号, 番号, コード, κωδικός, αριθμός, رقم, رمز, מספר, קוד, संख्या, नंबर, कोड, numarası, kodu, 번호,
    코드, 編號, 號碼
  index: index, idx, unnamed, row, rownum, rowid, seq, lfd

# Abbreviations that say both whose a column is and that it is their number.
numbered: kunnr, lifnr, pernr, vbeln, belnr

# What else heads a part of a date, when the other two parts are there too.
date_parts:
  year: y, yy, j, jj, jjjj, a, aa, aaaa, an, rr, rrrr, år, гг, гггг, 年, 년
  month: m, mo, mon, mth, ay, ayı, 月, 월
  day: d, dy, t, tt, tag, j, jj, g, gg, gün, 日, 일
