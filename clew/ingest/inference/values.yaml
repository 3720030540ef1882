# Common values by which a column is known when its header says nothing. A list need only cover a fair
# share of a real column, and the English given names come from the nicknames package.
given: aarav, ahmed, ahmet, aisha, alejandro, aleksandr, alessandro, alexei, ali, amelia, amit, ana, anders, andrea,
  andreas, andrzej, anja, anke, anna, antoine, antonio, astrid, ayse, beatriz, bjorn, camille, carlos, carmen,
  chiara, chloe, claudia, daan, diego, dieter, dmitri, elena, emma, erik, eva, fatima, felix, fernando, francesca,
  francesco, francisco, francois, freya, giovanni, giulia, giuseppe, hans, harry, heike, helga, hiroshi, hugo,
  ines, ingrid, irina, isabel, isla, ivan, jacques, jan, javier, jean, jens, joao, johan, jonas, jorge, jose, juan,
  julia, jurgen, karin, katarzyna, klaus, krzysztof, lars, laura, lea, lena, leon, liam, luca, lucas, lucia, luis,
  lukas, magdalena, malgorzata, manuel, marco, marek, maria, marie, mario, marta, mateo, matteo, mehmet, mia,
  michel, miguel, mohamed, mohammed, monika, muhammad, natalia, nathalie, nicolas, nils, noah, olga, oliver,
  olivia, omar, pablo, paolo, paulo, pawel, pedro, petra, philippe, pierre, pieter, piotr, priya, rahul, raj, rosa,
  sabine, sanne, sergei, sofia, sophie, stefan, sven, sylvie, tatiana, tomasz, ursula, uwe, wei, wolfgang, yuki
family: adams, allen, alvarez, andersen, anderson, andersson, bailey, baker, bakker, bauer, becker, bell, bernard,
  bianchi, brown, campbell, carter, chen, clark, clarke, collins, colombo, cook, cooper, costa, cruz, davies, davis,
  de jong, de vries, diaz, dubois, dupont, durand, edwards, esposito, evans, fernandez, ferrari, ferreira, fischer,
  flores, garcia, gomez, gonzalez, green, hall, hansen, harris, hernandez, hill, hoffmann, huang, hughes, ivanov,
  ivanova, jackson, jansen, jensen, johansson, johnson, jones, karlsson, khan, kim, king, koch, kowalski, kowalska,
  kumar, larsen, laurent, lee, lefebvre, leroy, lewis, li, liu, lopez, martin, martinez, meyer, miller, mitchell,
  moore, moreau, morgan, morris, mueller, muller, murphy, nelson, nguyen, nielsen, nilsson, nowak, oliveira, olsen,
  park, parker, patel, pereira, perez, petit, petrov, phillips, ramirez, reyes, ricci, richter, rivera, roberts,
  robinson, rodrigues, rodriguez, rogers, romano, rossi, ruiz, russo, sanchez, santos, sato, schmidt, schneider,
  schulz, sharma, silva, singh, smirnov, smith, souza, stewart, suzuki, tanaka, taylor, thompson, torres, turner,
  visser, wagner, walker, wang, ward, watson, weber, white, williams, wilson, wisniewski, wood, wright, wu, yang,
  yilmaz, young, zhang
city: adelaide, amsterdam, antwerpen, athens, atlanta, auckland, baltimore, bangalore, barcelona, beijing, belfast,
  berlin, bern, birmingham, bogota, bologna, bordeaux, boston, bradford, bremen, brisbane, bristol, brooklyn,
  brussels, budapest, buenos aires, cairo, calgary, cambridge, cape town, cardiff, chicago, columbus, copenhagen,
  coventry, dallas, delhi, den haag, denver, detroit, dortmund, dresden, dubai, dublin, dusseldorf, edinburgh, essen,
  firenze, frankfurt, gdansk, geneve, glasgow, goteborg, hamburg, hannover, helsinki, houston, istanbul, jakarta,
  johannesburg, koln, krakow, lagos, las vegas, leeds, leicester, leipzig, lille, lima, lisboa, lisbon, liverpool,
  lodz, london, los angeles, lyon, madrid, malaga, manchester, marseille, melbourne, mexico city, miami, milan,
  milano, minneapolis, montreal, moscow, moskva, mumbai, munchen, munich, nantes, napoli, nashville, new york,
  newcastle, nice, nottingham, osaka, oslo, ottawa, oxford, paris, perth, philadelphia, phoenix, portland, porto,
  poznan, prague, rio de janeiro, roma, rome, rotterdam, sacramento, san antonio, san diego, san francisco,
  san jose, sao paulo, seattle, seoul, sevilla, shanghai, sheffield, springfield, stockholm, strasbourg, stuttgart,
  sydney, tokyo, torino, toronto, toulouse, utrecht, valencia, vancouver, vienna, warsaw, warszawa, wien, wroclaw,
  zaragoza, zurich
honorific: mr, mrs, ms, miss, mx, dr, prof, sir, rev, herr, frau, mme, mlle, monsieur, madame, sr, sra, srta, sig,
  dott, dhr, mevr, pan, pani
flag: yes, no, y, n, true, false, t, ja, nein, nee, nej, oui, non, si, sim, nao, tak, nie, da, net, 0, 1, x
state: al, ak, az, ar, ca, co, ct, dc, de, fl, ga, hi, id, il, in, ia, ks, ky, la, me, md, ma, mi, mn, ms, mo, mt, ne,
  nv, nh, nj, nm, ny, nc, nd, oh, ok, or, pa, ri, sc, sd, tn, tx, ut, vt, va, wa, wv, wi, wy
# How a column that states each row's type spells the two that are most often mixed.
Person: person, individual, natural person, private, private person, consumer, b2c, privat, privatperson,
  privatkunde, naturliche person, personne, personne physique, particulier, persona, persona fisica, particular,
  pessoa fisica, privato, persoon, osoba fizyczna
Organization: organization, organisation, org, company, business, corporate, corporation, legal entity,
  legal person, entity, b2b, firma, firmenkunde, unternehmen, juristische person, entreprise, societe,
  personne morale, empresa, persona juridica, pessoa juridica, azienda, bedrijf, zakelijk, osoba prawna
