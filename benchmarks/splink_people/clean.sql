-- The three exports as one table, `people`, of comparable columns.

CREATE MACRO plain(text) AS nullif(trim(regexp_replace(lower(strip_accents(text)), '[^a-z0-9 ]', '', 'g')), '');

CREATE TABLE people AS
WITH support AS (
    SELECT
        *,
        regexp_replace(name, '^(.*), (.*)$', '\2 \1') AS given_first,
        string_split(address, ', ') AS address_lines
    FROM read_json(
        getvariable('folder') || '/support.jsonl',
        columns = {
            id: 'TEXT', name: 'TEXT', born: 'TEXT', address: 'TEXT',
            contact: 'STRUCT(email TEXT, phones TEXT[])'
        }
    )
),

stacked (source, id, given, family, born, email, phone, street, city, postcode) AS (
    SELECT 'crm', id, first_name, last_name, birth_date::DATE, email, phone, street, city, postcode
    FROM read_csv(getvariable('folder') || '/crm.csv', all_varchar = true)
    UNION ALL
    SELECT
        'billing', "Customer No", Forename, Surname, strptime(DOB, '%d/%m/%Y')::DATE,
        "E-mail", Tel, "Address 1", Town, "Post Code"
    FROM read_csv(getvariable('folder') || '/billing.csv', all_varchar = true, delim = ';')
    UNION ALL
    SELECT
        'support', id, split_part(given_first, ' ', 1), regexp_replace(given_first, '^\S+ ', ''),
        strptime(born, '%-d %b %Y')::DATE, contact.email, contact.phones[1],
        address_lines[1], address_lines[2], address_lines[3]
    FROM support
),

cleaned AS (
    SELECT
        source,
        id,
        plain(given) AS given,
        plain(regexp_replace(family, ' Jr$', '')) AS family,
        nullif(born, DATE '1900-01-01') AS born,
        nullif(nullif(lower(email), 'n/a'), 'noemail@example.com') AS email,
        nullif(right(replace(phone, ' ', ''), 10)::BIGINT, 0) AS phone,
        -- Without its last word, which one system writes as Road and another as RD.
        plain(regexp_replace(street, ' \S+$', '')) AS street,
        plain(city) AS city,
        replace(postcode, ' ', '') AS postcode
    FROM stacked
)

SELECT row_number() OVER () AS unique_id, cleaned.*, coalesce(formal_names, [given]) AS formal_names
FROM cleaned
LEFT JOIN nicknames ON nickname = given;
