"""The words by which people say what a value is, in many languages, as parts of patterns.

One list serves for the words before a value, a question that asks for it, and the name of its field.
"""

import re

from agentregress.masking.vocabulary import fold
from agentregress.text.screened import EDGE


def either(phrases: str) -> str:
    """Of patterns separated by commas. Accents may be left out, as they are in typing and in field names."""
    pattern = "|".join(sorted(re.split(r",\s+", phrases), key=len, reverse=True))
    pattern = re.sub(r"[À-ɏ](?![^\[]*\])", lambda letter: f"(?:{letter[0]}|{fold(letter[0])})", pattern)
    # In a script with no spaces, any letter would start a long search at each character.
    return pattern.replace("'", "['’]?").replace(r"\w", "[a-zß-ɏа-ё]")


def cue(*patterns: str) -> str:
    """Any of them as whole words, in any case."""
    return f"{EDGE}(?i:{'|'.join(patterns)}){EDGE}"


MY = either("my, our, his, her, mi, mon, ma, meine?, mio, mia, meu, minha, mijn, min, mitt, mój, мой, моя")
IS = either("is, was, are, should be, es, son, est, ist, lautet, è, é, är, er, to, это, 是, は, 는, 은")
# What makes a number something other than a person's own.
REFERENCE = either(r"""orders?, tickets?, items?, products?, tracking, claim, policy, invoice, booking, ref,
    reference, reservation, confirmation, case, serial, imei, isbn, ean, upc, sku, model, parts?, barcode, id,
    version, firmware, build, error, promo\w*, discount, coupon, voucher, gift, transaction, receipt, parcel,
    package, shipment, flight, member\w*, loyalty, meter, pedido, factura, reserva, localizador,
    seguimiento, commande, facture, colis, suivi, \w*bestel\w*, rechnung\w*, sendung\w*, auftrag\w*,
    artikel\w*, buchung\w*, kunden\w*, fehler\w*, gutschein\w*, ordine, fattura, encomenda, zamówieni\w*,
    sipariş\w*, заказ\w*, 订单, 单号, 注文, 주문""")
UNIT = either(r"""%, €, k, kg, km, mb, gb, bytes, miles, points, credits, units, usd, eur\w*, gbp, dollars?,
    pounds, yen, won, yuan, rupees, rupiah?, pesos, kr\w*, руб\w*, 元, 円, 원""")

PHONE = either(
    r"""(?:tele|cell)?phone, mobile, cell, tel, landline, whats?app, sms, contact, caller id, fax,
    telefoo?n\w*, teléfono, téléphone, móvil, celular, cellulare, telemóvel, portable, handy\w*, festnetz\w*,
    rufnummer, mobil\w*, телефон\w*, 电话, 手机, 電話, 携帯, 전화, 휴대폰, رقمي, هاتف\w*,
    جوال\w*"""
)
CALL = either(
    r"""call, text, ring, dial, reach, llám\w+, llamar\w*, r?appel\w+, joindre, erreich\w+,
    anrufen, chiama\w+, lig(?:ue|ar), bel, п?о?звон\w+"""
)
NATIONAL_ID = either(r"""passport, passeport, pasaporte, passaporto, passaporte, reisepass\w*, paspoort,
    паспорт\w*, 护照, パスポート, 여권, driv(?:er'?s?|ing) licen[cs]e, licen[cs]e (?:number|no|plate),
    führerschein\w*, (?:number|registration) plate, kennzeichen, matrícula, social security,
    social insurance, ss, (?:my|her|his) social,
    (?:national|personal|tax|taxpayer|government|state|voter|resident) (?:id|number|code|ref), taxpayer,
    national insurance, (?:identity|id) card, tax file, medicare, medicaid, nhs, health card,
    medical record, insurance (?:member )?(?:number|no|id), sécu, sécurité sociale, seguridad social,
    seguro social, cédula, codice fiscale, steuer.?(?:id|nummer)\w*, \w*ausweis\w*,
    \w*versicherungsnummer, personnummer, fødselsnummer, henkilötunnus, rijksregisternummer,
    burgerservicenummer, kimlik, снилс, инн, 身份证, マイナンバー, 주민(?:등록)?번호, aadhaa?r,
    bsn, cpf, cpr, cnp, cnic, curp, cuil, cuit, dni, itin, mrn, nif, nino, nric, oib, pesel,
    ppsn?, ssn, tfn""")
# These are words too, so they count in capitals, after "my", or as the name of a field.
SHORT_NATIONAL_ID = either("sin, nie, pan, tin, rut, ni, rg, rfc, ird, nin, ahv, dl")
BANK = either(r"""sort code, routing, bsb, acct, a/c, bank account, kontonummer, konto, blz, cuenta bancaria,
    número de cuenta, clabe, cbu, rib, compte bancaire, conta corrente, rekeningnummer, numer konta,
    номер сч[её]та, 银行账号, 口座番号, 계좌""")
POSTCODE = either(r"""zip, post(?:al)? ?code, eircode, pin ?code, postleitzahl, plz, código postal,
    code postal, cep, postnummer, kod pocztowy, индекс, 邮编, 郵便番号, 우편번호""")
BIRTH = either(r"""born, dob, (?:my|his|her) (?:b-?day|birthday) is, date of birth, birth ?date, nací,
    nacid[oa], nacimiento, née?, naissance, geboren, geburts(?:datum|tag), nat[oa] il, nascita, nasci,
    nascimento, geboortedatum, född, urodz\w+, родил\w+, рождения, doğum, 出生, 生年月日, 생년월일""")
ADDRESS = either(r"""address, addr, residence, domicile?, (?:deliver|ship|bill|send|mail)(?:ed|y)? to,
    dirección, domicilio, \w*adress?e?, \w*anschrift, indirizzo, endereço, morada, adresim, osoite\w*, alamat,
    адрес, 地址, 住所, 주소""")

PASSWORD = either(r"""pass(?:word|wd|code), (?:my|the|and) pass, pwd?, contraseña, clave, mot de passe, mdp,
    \w*passwort, \w*kennwort, senha, wachtwoord, lösenord, hasło, şifre\w*, salasana, пароль, 密码,
    パスワード, 비밀번호""")
PASSPHRASE = either("pass ?phrase, (?:seed|recovery|secret|backup) (?:phrase|words), mnemonic")
CODE = either(r"""codes?, pins?, otp, 2fa, mfa, cv[vc], combination, alarm, keypad, lock ?box, key ?safe, sms,
    authenticator, digits on the back, código, codice, \w+code, kod, код\w*, 验证码, コード, 인증번호""")
# A code that is one of these is no secret.
OPEN_CODE = either(r"""zip, post(?:al)?, postcode, area, country, dialling, sort, status, fault, bar, qr, tax,
    referral, offer, colou?r, airport, branch, store, hs, tariff, descuento, réduction, rabatt\w*,
    sconto""")
SECRET_QUESTION = either(r"""security (?:question|answer|word), secret (?:question|answer|word),
    memorable \w+, maiden name, first (?:pet|school|car|teacher), childhood \w+, grow up, were you born,
    favou?rite teacher, sicherheitsfrage, pregunta de seguridad, question secrète""")

# Names of fields that hold a person, if what they hold is shaped like a name.
PERSON_FIELD = either("""next of kin, attendees?, participants?, assignee, reviewer, approver, technician,
    nurse, requester, reporter, signer, signatory, guardian, parent, child(?:ren)?, doctor, physician,
    landlord, occupants?, residents?, visitors?, kunde, kundin, empfänger, inhaber, titular, cliente,
    pasajero, paciente, destinatario, destinataire, titulaire, intestatario, klant, naam, nome,
    nombre completo, фио, имя, 姓名, 氏名""")
