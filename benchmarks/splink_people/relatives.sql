-- The links that remain after rules against relatives.
-- Splink adds up a shared surname, home and phone as if they were independent, and so joins households.

WITH plausible AS (
    SELECT unique_id_l, unique_id_r, match_weight, match_probability, born_l, born_r
    FROM {this}
    WHERE
        gamma_born != 0  -- a father and son of one name
        AND (gamma_given != 0 OR gamma_email = 1)  -- couples and twins
        AND (gamma_given != 1 OR gamma_email = 1 OR gamma_born = 1)  -- relatives with one initial
),

-- A record with no birth date could chain two relatives together, so it follows only its best link's date.
adopted AS (
    SELECT
        if(born_l IS NULL, unique_id_l, unique_id_r) AS unique_id,
        arg_max(coalesce(born_l, born_r), match_weight) AS born
    FROM plausible
    WHERE (born_l IS NULL) != (born_r IS NULL)
    GROUP BY ALL
)

SELECT unique_id_l, unique_id_r, match_probability
FROM plausible
LEFT JOIN adopted AS l ON l.unique_id = unique_id_l
LEFT JOIN adopted AS r ON r.unique_id = unique_id_r
WHERE coalesce(coalesce(born_l, l.born) = coalesce(born_r, r.born), true)
